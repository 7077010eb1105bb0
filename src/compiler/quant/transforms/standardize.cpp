#include "compiler/quant/transforms/standardize.h"

#include "compiler/ir/rewrite.h"
#include "compiler/quant/transforms/layers.h"
#include "core/ops/conv.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/pool.h"
#include "core/ops/reduce.h"
#include "core/ops/resize.h"

namespace hexport {
namespace {

bool is_plain_norm(const Graph& graph, const Node& node) {
  return node.op.is<Norm>() && std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](NodeId input) {
           return input == kNoNode || (graph[input].role == Node::Role::kConstant && !graph[input].encoding);
         });
}

/// Whether a factor for each channel of its input is one for each channel of its result.
bool passes_factors(const Graph& graph, const Node& node) {
  if (!node.op || node.type.rank() == 0 || graph[node.inputs[0]].type.rank() == 0) return false;
  const int64_t last = node.type.rank() - 1;
  if (const auto reduce = node.op.as<Reduce>())
    return reduce->last < last && reduce->function != Reduce::Function::kProduct;
  if (const auto part = node.op.as<Slice>()) return part->axis < last;
  if (const auto turn = node.op.as<Transpose>()) return turn->order[last] == last;
  if (node.op.is<Reshape>()) return graph[node.inputs[0]].type.shape[-1] == node.type.shape[-1];
  return node.op.is<Pool>() || node.op.is<Resize>() || node.op == Op(Unary{Unary::Function::kRelu});
}

/// And likewise an offset.
bool passes_offsets(const Op& op) {
  if (const auto reduce = op.as<Reduce>()) return reduce->function != Reduce::Function::kSum;
  if (const auto pool = op.as<Pool>()) return pool->function != Pool::Function::kMeanWithPadding;
  return !op.is<Unary>();
}

/// Where a layer's input could be put in standard form, if its weights could undo that.
Maker maker_for_layer(const Graph& graph, NodeId id) {
  const Conv conv = graph[id].op.as<Conv>().value_or(Conv());
  if (!is_plain_layer(graph, id) || (conv.groups > 1 && !is_depthwise(graph, graph[id]))) return {};
  Maker maker = maker_of(graph, graph[id].inputs[0]);
  // Padding is zeros, whatever the offset.
  maker.shifts &= conv.window.pads_before == Dims{0, 0} && conv.window.pads_after == Dims{0, 0};
  return maker;
}

/// A channel that calibration saw nearly still may yet move. So none is magnified until it would add less to the
/// layer's result than a quarter of what the usual one does.
std::vector<float> least_scales_for(const Graph& graph, NodeId layer, const std::vector<Moments>& channels) {
  const Tensor weights = graph[graph[layer].inputs[1]].tensor();
  const int64_t run = is_depthwise(graph, graph[layer]) ? weights.shape().count_after(0) : 1;
  std::vector<float> gains(channels.size()), shares;
  for (int64_t at = 0; at < weights.count(); ++at) {
    float& gain = gains[at / run % gains.size()];
    gain = std::max(gain, std::abs(weights.values()[at]));
  }
  for (size_t channel = 0; channel < gains.size(); ++channel) {
    if (const double share = gains[channel] * channels[channel].spread(); share > 0) shares.push_back(share);
  }
  if (shares.empty() || run > 1) return {};
  const float usual = median_of(shares);
  for (size_t channel = 0; channel < gains.size(); ++channel) {
    const Moments& seen = channels[channel];
    const float unread = std::max(-seen.least, seen.most);
    gains[channel] = std::isnormal(usual / gains[channel]) ? usual / 4 / gains[channel] : unread;
  }
  return gains;
}

/// A site is the reading layer.
Sites plan_standard_inputs(const Graph& graph, const Statistics& statistics) {
  Sites sites;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Maker maker = maker_for_layer(graph, id);
    if (!maker || statistics[graph[id].inputs[0]].channels.empty()) continue;
    const std::vector<Moments>& channels = statistics[graph[id].inputs[0]].channels;
    if (const auto standard = standard_for(channels, maker.shifts, least_scales_for(graph, id, channels)))
      sites[id] = standard->numbers();
  }
  return sites;
}

bool fits_standard_input(const Graph& graph, NodeId id, const SiteNumbers& numbers) {
  return maker_for_layer(graph, id) && Standard::of(numbers).fits(graph[graph[id].inputs[0]].type.shape[-1]);
}

/// Changes a layer's inputs so that it takes its first in standard form.
void take_standard_input(std::vector<Value>& inputs, const Standard& standard, bool depthwise) {
  const Value weights = inputs[1];
  const auto by_channel = [&](const std::vector<float>& numbers) {
    const Value vector = vector_beside(weights, numbers);
    return weights * (depthwise ? reshape(vector, {-1, 1, 1, 1}) : vector);
  };
  const Value shift =
      reshape(add_op(Reduce{Reduce::Function::kSum, 1, weights.rank() - 1}, {by_channel(standard.offsets)}), {-1});
  inputs = {inputs[0], by_channel(standard.scales), inputs.size() > 2 ? inputs[2] + shift : shift};
}

Graph standardize_inputs(const Graph& graph, const Sites& sites) {
  std::map<NodeId, NodeId> reader_of;
  for (const auto& [reader, numbers] : sites) {
    if (const NodeId maker = maker_for_layer(graph, reader).node; !comes_from_host(graph, maker))
      reader_of[maker] = reader;
  }
  return translate(graph, [&](Graph& into, NodeId id, std::vector<Value> inputs) {
    if (sites.contains(id)) {
      const Standard standard = Standard::of(sites.at(id));
      if (comes_from_host(graph, graph[id].inputs[0])) {
        into.set_scope_of({.name = graph[id].name + ".input", .on_host = true});
        inputs[0] =
            (inputs[0] - vector_beside(inputs[0], standard.offsets)) / vector_beside(inputs[0], standard.scales);
        into.set_scope_of(graph[id]);
      }
      take_standard_input(inputs, standard, is_depthwise(graph, graph[id]));
    }
    if (reader_of.contains(id)) standardize_result(inputs, Standard::of(sites.at(reader_of[id])));
    return into.add_copy(graph[id], inputs);
  });
}

}  // namespace

Standard Standard::of(const SiteNumbers& numbers) {
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  return {{numbers.begin(), middle}, {middle, numbers.end()}};
}

SiteNumbers Standard::numbers() const {
  SiteNumbers both = offsets;
  both.insert(both.end(), scales.begin(), scales.end());
  return both;
}

bool Standard::fits(int64_t channels) const { return offsets.size() == scales.size() && are_factors(scales, channels); }

bool comes_from_host(const Graph& graph, NodeId id) {
  while (graph[id].op.has(kMovesValues) && graph[id].inputs.size() == 1) id = graph[id].inputs[0];
  return graph[id].role == Node::Role::kInput || graph[id].on_host;
}

Maker maker_of(const Graph& graph, NodeId value, bool shared) {
  if (comes_from_host(graph, value)) return {value};
  bool shifts = true;
  for (NodeId id = value; graph.uses(id) == 1 || (shared && id == value); id = graph[id].inputs[0]) {
    if (graph[id].on_host) break;
    if (is_plain_layer(graph, id) || is_plain_norm(graph, graph[id])) return {id, shifts};
    if (!passes_factors(graph, graph[id])) break;
    shifts &= passes_offsets(graph[id].op);
  }
  return {};
}

std::optional<Standard> standard_for(const std::vector<Moments>& channels, bool shifts,
                                     const std::vector<float>& least_scales) {
  constexpr float kWidest = 32;  // Times a channel's scale, a range that leaves it four of the steps of 8 bits.
  constexpr float kPeaks = 4;    // A channel with rare peaks must not be magnified until those set the range.
  Standard standard;
  std::vector<float> lively;
  float reach = 0;
  for (const Moments& seen : channels) {
    const auto offset = static_cast<float>(shifts ? seen.mean() : 0);
    const float peak = std::max(offset - seen.least, seen.most - offset);
    standard.offsets.push_back(offset);
    standard.scales.push_back(std::max(static_cast<float>(seen.spread()), peak / kPeaks));
    if (!seen.rests()) lively.push_back(standard.scales.back());
    reach = std::max({reach, -seen.least, seen.most});
  }
  const float usual = lively.empty() ? std::ranges::max(standard.scales) : median_of(lively);
  for (size_t at = 0; at < channels.size(); ++at) {
    const float least = !least_scales.empty() ? least_scales[at] : channels[at].rests() ? usual : 0;
    standard.scales[at] = std::max(standard.scales[at], least);
    if (!std::isnormal(standard.scales[at])) standard.scales[at] = usual;
  }
  if (!standard.fits(std::ssize(channels)) || reach <= kWidest * std::ranges::min(standard.scales)) return std::nullopt;
  return standard;
}

void standardize_result(std::vector<Value>& inputs, const Standard& standard) {
  const Value x = inputs[0], offsets = vector_beside(x, standard.offsets);
  inputs.resize(3);
  if (!inputs[1]) inputs[1] = x.graph().add_constant(Tensor::filled(offsets.shape(), 1));
  inputs[2] = (inputs[2] ? inputs[2] : scalar(x, 0)) - offsets;
  scale_outputs(inputs, scalar(x, 1) / vector_beside(x, standard.scales));
}

const Transform kStandardizeInputs{"standardize unlike channels", plan_standard_inputs, fits_standard_input,
                                   standardize_inputs, true};

}  // namespace hexport
