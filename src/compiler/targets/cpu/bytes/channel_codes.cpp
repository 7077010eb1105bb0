#include "compiler/targets/cpu/bytes/channel_codes.h"

#include <cmath>

#include "compiler/ir/layer.h"
#include "compiler/targets/cpu/bytes/plan.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "support/common/collect.h"

namespace hexport::cpu {
namespace {

/// Other inputs go further than those that calibration saw. This much room for them costs a quarter of a bit.
constexpr float kRoom = 1.2f;

/// A gate that calibration saw half shut may open. It scales a whole channel, so clipping would harm all of that.
constexpr float kRoomForGates = 2;

ChannelCode code_for(float low, float high) {
  constexpr float kLeastWidth = 1e-20f;
  const float scale = std::max(high - low, kLeastWidth) / UINT8_MAX;
  return {scale, static_cast<int>(std::lround(-low / scale))};
}

float furthest_of(const std::vector<ChannelSeen>& channels, Reach ChannelSeen::* side) {
  return std::ranges::max(collect(channels, [=](const ChannelSeen& each) { return (each.*side).furthest; }));
}

/// How far each channel's codes reach on one side. Its own reach would give it the finest steps, but a trained channel
/// may be quiet until the one thing appears that it looks for, and clipping that costs more than any rounding. So it
/// gets the geometric mean of its own and the whole image's. All are then stretched, up to the image's, by the square
/// of what it would have taken for the other samples to foretell each one.
std::vector<float> reaches_of(const std::vector<ChannelSeen>& channels, Reach ChannelSeen::* side) {
  constexpr float kQuietest = 1.0f / 64;
  const float all = furthest_of(channels, side);
  const auto share_for = [=](float own) { return all == 0 ? 1 : std::sqrt(std::max(own / all, kQuietest)); };
  float surprise = 1;
  for (const ChannelSeen& each : channels) {
    if (all > 0) surprise = std::max(surprise, (each.*side).furthest / all / share_for((each.*side).next));
  }
  return collect(channels, [&](const ChannelSeen& each) {
    return kRoom * all * std::min(surprise * surprise * share_for((each.*side).furthest), 1.0f);
  });
}

}  // namespace

void ChannelStatistics::observe(NodeId id, const Tensor& value, size_t samples) {
  if (value.dtype() != DType::kF32 || value.shape().rank() != 4 || value.count() == 0) return;
  struct Sample {
    float low = 0, high = 0;
    double sum = 0;
  };
  std::vector<Sample> channels(value.shape()[3]);
  for (const float *x = value.values().data(), *end = x + value.count(); x != end;) {
    for (Sample& own : channels) own = {std::min(own.low, *x), std::max(own.high, *x), own.sum + *x}, ++x;
  }
  seen_[id].resize(channels.size());
  for (size_t i = 0; i < channels.size(); ++i) {
    seen_[id][i].below.include(-channels[i].low);
    seen_[id][i].above.include(channels[i].high);
    if (samples > 0) seen_[id][i].mean += channels[i].sum / static_cast<double>(value.shape().rows() * samples);
  }
}

std::vector<bool> find_raw_values(const Graph& graph) {
  std::vector<bool> raw(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto is_raw = [&](NodeId input) { return input == kNoNode || raw[input]; };
    raw[id] = !is_layer(graph[id]) && std::ranges::all_of(graph[id].inputs, is_raw);
  }
  return raw;
}

CodeBook::CodeBook(const Graph& graph, ChannelStatistics seen, std::optional<Range> pixels)
    : graph_(graph), seen_(std::move(seen)), pixels_(pixels), is_raw_(find_raw_values(graph)) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId input : graph[id].inputs) {  // Calibration shows only what is computed.
      const bool is_image = passes_bytes(graph[id]) || (is_layer(graph[id]) && input == graph[id].inputs[0]);
      if (is_image && graph[input].role == Node::Role::kConstant && seen_[input].empty())
        seen_.observe(input, graph[input].tensor(), 1);
    }
  }
}

ChannelCodes CodeBook::of(NodeId image) const {
  const Node& node = graph_[image];
  if (is_raw_[image]) return of_raw(image);
  if (!passes_bytes(node)) return of_computed(image);
  ChannelCodes codes;
  for (const NodeId input : node.inputs) std::ranges::copy(of(input), std::back_inserter(codes));
  const std::optional<Slice> slice = node.op.as<Slice>();
  if (!slice || slice->axis != 3) return codes;
  ChannelCodes kept;
  for (int64_t i = 0; i < slice->count; ++i) kept.push_back(codes[slice->start + i * slice->step]);
  return kept;
}

ByteEnds CodeBook::ends_of(NodeId image) const {
  constexpr int kLeastSide = 8;  // On a side with fewer codes, the room beyond what was seen is under one.
  if (passes_bytes(graph_[image]) || graph_[image].op.is<Clip>()) return {};
  const auto [least, most] = std::ranges::minmax(collect(of(image), &ChannelCode::zero));
  return {least >= kLeastSide, most <= UINT8_MAX - kLeastSide};
}

ChannelCodes CodeBook::of_raw(NodeId image) const {
  NodeId source = image;
  while (graph_[source].op.has(kPicksAndOrders)) source = graph_[source].inputs[0];
  const float low = -furthest_of(seen_[image], &ChannelSeen::below),
              high = furthest_of(seen_[image], &ChannelSeen::above);
  const ChannelCode code = pixels_ && graph_[source].role == Node::Role::kInput
                               ? code_for(std::min(pixels_->low, low), std::max(pixels_->high, high))
                               : code_for(kRoom * low, kRoom * high);
  return ChannelCodes(graph_[image].type.shape[3], code);
}

ChannelCodes CodeBook::of_computed(NodeId image) const {
  const std::vector<float> below = reaches_of(seen_[image], &ChannelSeen::below),
                           above = reaches_of(seen_[image], &ChannelSeen::above);
  const float room = gate_of(graph_, image) ? kRoomForGates : 1;
  const Clip bounds = graph_[image].op.as<Clip>().value_or(Clip{-HUGE_VALF, HUGE_VALF});
  ChannelCodes codes;
  for (size_t i = 0; i < below.size(); ++i) {
    codes.push_back(code_for(std::max(-room * below[i], std::min(bounds.low, 0.0f)),
                             std::min(room * above[i], std::max(bounds.high, 0.0f))));
  }
  return codes;
}

}  // namespace hexport::cpu
