#include "compiler/quant/masks.h"

#include <set>

#include "compiler/ir/edges.h"
#include "compiler/ir/layer.h"
#include "compiler/ir/outputs.h"
#include "core/ops/attention.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"

namespace hexport {
namespace {

bool hides(float score) { return score <= kMaskedScore / 2; }

bool is_sum(const Node& node) { return node.op == Op(Binary{Binary::Function::kAdd}); }

/// What a layer or a norm reads, in any layout. It is no mask, though a residual sum may add it to scores.
std::vector<bool> find_features(const Graph& graph) {
  std::vector<bool> features(graph.size());
  const auto relays = [&](NodeId id) { return graph[id].op.is<Reshape>() || graph[id].op.is<Transpose>(); };
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (is_layer(graph[id]) || graph[id].op.is<Norm>() || (relays(id) && features[id]))
      features[graph[id].inputs[0]] = true;
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (relays(id) && features[graph[id].inputs[0]]) features[id] = true;
  }
  return features;
}

/// The masks of a graph, and the values between each and its softmax.
class MaskPaths {
 public:
  explicit MaskPaths(const Graph& graph)
      : graph_(graph), entrance_(find_entrance(graph)), features_(find_features(graph)), masked_(graph.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      const bool joins = is_sum(node) || node.op.is<Select>();
      if (entrance_[id] || !(joins || node.op.has(kMovesValues) || node.op.is<Clip>())) continue;
      masked_[id] = std::ranges::any_of(node.inputs, [&](NodeId in) { return masked_[in] || (joins && varies(in)); });
    }
  }

  /// What holds an op's masked scores, or its mask alone, if it has a mask from the inputs.
  NodeId masked_operand(const Node& node) const {
    if (node.op.is<Softmax>() && masked_[node.inputs[0]]) return node.inputs[0];
    const NodeId mask = node.op.is<Attention>() && node.inputs.size() > 3 ? node.inputs[3] : kNoNode;
    return mask != kNoNode && (masked_[mask] || varies(mask)) ? mask : kNoNode;
  }

  /// All the masks, and all that they are part of on the way to a softmax, in the graph's order.
  std::set<NodeId> paths() const {
    std::set<NodeId> found;
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      if (const NodeId operand = masked_operand(graph_[id]); operand != kNoNode) found.insert(operand);
      if (!masked_[id] || !found.contains(id)) continue;
      for (const NodeId input : graph_[id].inputs) {
        if (masked_[input] || varies(input)) found.insert(input);
      }
    }
    return found;
  }

  bool varies(NodeId id) const { return entrance_[id] && !features_[id] && graph_[id].role != Node::Role::kConstant; }

 private:
  const Graph& graph_;
  std::vector<bool> entrance_, features_, masked_;
};

/// How an input marks padding.
struct Marking {
  size_t input;
  float padding;
};

/// Tries the usual markings on each input that a mask is made from, to see which hides more scores.
std::optional<Marking> find_marking(const Graph& graph, std::vector<Tensor> sample, const Machine& machine) {
  constexpr std::pair<float, float> kRealAndPadding[] = {{1, 0}, {0, 1}, {0, kMaskedScore}};
  const MaskPaths masks(graph);
  NodeId masked = kNoNode;
  for (NodeId id = 0; id < graph.size() && masked == kNoNode; ++id) masked = masks.masked_operand(graph[id]);
  if (masked == kNoNode) return std::nullopt;
  const Graph masking = with_outputs(graph, {{"masked", masked}});
  const std::vector<bool> sources = find_ancestors(graph, find_masks(graph));
  for (size_t input = 0; input < sample.size(); ++input) {
    const Tensor given = sample[input];
    if (!sources[graph.inputs()[input]] || given.shape().rank() == 0 || given.shape()[-1] < 4) continue;
    const auto count_hidden = [&](float first_half, float second_half) {
      Tensor marks = Tensor::filled(given.shape(), first_half);
      for (int64_t at = 0, length = given.shape()[-1]; float& mark : marks.writable()) {
        if (at++ % length >= length / 2) mark = second_half;
      }
      sample[input] = marks.to(given.dtype());
      const Tensor scores = interpret(masking, sample, machine)[0];
      return std::ranges::count_if(scores.values(), hides);
    };
    for (const auto& [real, padding] : kRealAndPadding) {
      if (count_hidden(real, padding) > count_hidden(real, real)) return Marking{input, padding};
    }
    sample[input] = given;
  }
  return std::nullopt;
}

/// A model may also mask what it pools. Integers that are all ones are such a mask, with nothing masked.
std::optional<Marking> find_idle_mask(const std::vector<Tensor>& sample) {
  for (size_t input = 0; input < sample.size() && sample.size() > 1; ++input) {
    const Tensor marks = sample[input].to(DType::kF32);
    const bool may_be_mask = !is_float(sample[input].dtype()) && marks.shape().rank() > 0 && marks.shape()[-1] >= 4;
    if (may_be_mask && std::ranges::count(marks.values(), 1) == marks.count()) return Marking{input, 0};
  }
  return std::nullopt;
}

bool marks_padding(float mark, float padding) { return hides(padding) ? hides(mark) : mark == padding; }

/// Marks as padding all but the first `kept` real tokens of each row.
Tensor cut_short(const Tensor& given, float padding, int64_t kept) {
  Tensor marks = given.to(DType::kF32).clone();
  for (int64_t at = 0, real = 0; float& mark : marks.writable()) {
    if (at++ % given.shape()[-1] == 0) real = 0;
    if (!marks_padding(mark, padding) && ++real > kept) mark = padding;
  }
  return marks.to(given.dtype());
}

}  // namespace

std::vector<NodeId> find_masks(const Graph& graph) {
  const MaskPaths masks(graph);
  std::vector<NodeId> found;
  std::ranges::copy_if(masks.paths(), std::back_inserter(found), [&](NodeId id) { return masks.varies(id); });
  return found;
}

void allow_for_masks(const Graph& graph, Statistics& statistics) {
  const MaskPaths masks(graph);
  std::map<NodeId, float> floors;  // The least that a value is where nothing hides it.
  const auto floor_of = [&](NodeId id) {
    if (floors.contains(id)) return floors[id];
    return hides(statistics[id].range.low) ? 0 : statistics[id].range.low;
  };
  for (const NodeId id : masks.paths()) {
    float floor = masks.varies(id) ? floor_of(id) : 0;
    for (const NodeId input : masks.varies(id) ? std::vector<NodeId>() : graph[id].inputs)
      floor = is_sum(graph[id]) ? floor + floor_of(input) : std::min(floor, floor_of(input));
    floors[id] = floor;
    statistics[id].range.low = kMaskedScore + floor;  // Any lower hides no more.
    statistics[id].histogram = {};
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    const NodeId scores = masks.masked_operand(graph[id]);
    if (scores == kNoNode || !graph[id].op.is<Softmax>()) continue;
    statistics[scores].least_row_peak = floors[scores];
    statistics[id].range.high = 1;
    statistics[id].histogram = {};
  }
}

Dataset with_padding(const Graph& graph, const Dataset& data, const Machine& machine) {
  constexpr size_t kLookedAt = 16;
  std::optional<Marking> marking = find_marking(graph, data.load(0), machine);
  if (!marking) marking = find_idle_mask(data.load(0));
  if (!marking) return data;
  const Dataset some = spread(data, kLookedAt);
  for (size_t index = 0; index < some.size; ++index) {
    const Tensor marks = some.load(index)[marking->input].to(DType::kF32);
    const auto is_padding = [&](float mark) { return marks_padding(mark, marking->padding); };
    if (2 * std::ranges::count_if(marks.values(), is_padding) > marks.count()) return data;
  }
  return {data.size, [=](size_t index) {
            // Multiples of the golden ratio spread evenly over any regular choice of the samples.
            const double turn = 2 * std::fmod(0.618034 * static_cast<double>(index), 1);
            std::vector<Tensor> sample = data.load(index);
            Tensor& marks = sample[marking->input];
            const double kept = 2 * std::pow(static_cast<double>(marks.shape()[-1]) / 2, turn - 1);
            if (turn >= 1) marks = cut_short(marks, marking->padding, std::llround(kept));
            return sample;
          }};
}

PaddingWatcher::PaddingWatcher(const Graph& graph) : graph_(graph), last_mask_(graph.size(), kNoNode) {
  const MaskPaths masks(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    for (const NodeId input : node.inputs) {
      if (input != kNoNode) last_mask_[id] = std::max(last_mask_[id], last_mask_[input]);
    }
    const NodeId mask = masks.masked_operand(node);
    if (mask == kNoNode || node.type.rank() < 2 || graph[mask].type.rank() == 0) continue;
    if (node.type.shape[-2] == graph[mask].type.shape[-1]) keys_[last_mask_[id] = mask];
  }
}

void PaddingWatcher::observe(NodeId id, const Tensor& value) {
  if (!keys_.contains(id) || value.count() == 0) return;
  const int64_t batch = value.shape().rank() > 2 ? value.shape()[0] : 1, keys = value.shape()[-1];
  SeenKeys& found = keys_[id] = {batch, std::vector<bool>(batch * keys)};
  for (int64_t at = 0, each = value.count() / batch; at < value.count(); ++at) {
    if (!hides(value.values()[at])) found.seen[at / each * keys + at % keys] = true;
  }
}

Counted PaddingWatcher::real_elements(NodeId output) const {
  if (last_mask_[output] == kNoNode) return {};
  const auto& [batch, seen] = keys_.at(last_mask_[output]);
  if (std::ranges::count(seen, false) == 0) return {};
  // If a pooled output happens to be as wide as the tokens are many, this only judges it by fewer of its elements.
  const Shape& shape = graph_[output].type.shape;
  const int64_t keys = std::ssize(seen) / batch;
  const int64_t axis =
      std::find(shape.begin() + (shape.rank() > 1 && shape[0] == batch), shape.end(), keys) - shape.begin();
  if (axis == shape.rank()) return {};
  const int64_t run = shape.count_after(axis), each = shape[0] == batch ? shape.count() / batch : shape.count();
  Counted real(shape.count());
  for (int64_t at = 0; at < shape.count(); ++at) real[at] = seen[at / each * keys + at / run % keys];
  return real;
}

}  // namespace hexport
