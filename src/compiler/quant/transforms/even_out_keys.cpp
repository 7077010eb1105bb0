#include <cmath>

#include "compiler/ir/rewrite.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/quant/transforms/transform.h"
#include "core/ops/attention.h"

namespace hexport {
namespace {

/// The layer that queries or keys come from, with at most a RoPE between.
NodeId projection_of(const Graph& graph, NodeId id) {
  if (graph[id].op.is<Rope>() && graph.uses(id) == 1) id = graph[id].inputs[0];
  return is_private_linear(graph, id) ? id : kNoNode;
}

bool has_own_projections(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return node.op.is<Attention>() && graph[node.inputs[0]].type.shape[2] == graph[node.inputs[1]].type.shape[2] &&
         projection_of(graph, node.inputs[0]) != kNoNode && projection_of(graph, node.inputs[1]) != kNoNode;
}

/// RoPE mixes each channel of a head's first half with its partner in the second, so the two must share a factor.
int64_t partner_of(const Graph& graph, NodeId attention, int64_t channel) {
  for (const size_t side : {0, 1}) {
    const Node& turned = graph[graph[attention].inputs[side]];
    if (!turned.op.is<Rope>()) continue;
    const int64_t depth = graph[turned.inputs[1]].type.shape[1];
    return channel / depth * depth + (channel + depth / 2) % depth;
  }
  return channel;
}

/// A site is an Attention, and its numbers are what each channel of the keys is divided by.
Sites plan_key_factors(const Graph& graph, const Statistics& statistics) {
  constexpr float kWidestFactor = 8;
  Sites sites;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!has_own_projections(graph, id)) continue;
    const std::vector<float>& peaks = statistics[graph[id].inputs[1]].channel_peaks;
    const float middle = peaks.empty() ? 0 : median_of(peaks);
    if (!std::isnormal(middle)) continue;
    for (int64_t channel = 0; channel < std::ssize(peaks); ++channel) {
      const float peak = std::max(peaks[channel], peaks[partner_of(graph, id, channel)]);
      sites[id].push_back(std::clamp(peak / middle, 1 / kWidestFactor, kWidestFactor));
    }
  }
  return sites;
}

bool fits_key_factors(const Graph& graph, NodeId id, const SiteNumbers& factors) {
  if (!has_own_projections(graph, id) || !are_factors(factors, graph[graph[id].inputs[1]].type.shape[2])) return false;
  for (int64_t channel = 0; channel < std::ssize(factors); ++channel) {
    if (factors[channel] != factors[partner_of(graph, id, channel)]) return false;
  }
  return true;
}

Graph even_out_keys(const Graph& graph, const Sites& sites) {
  Sites of_queries, of_keys;
  for (const auto& [attention, factors] : sites) {
    of_queries[projection_of(graph, graph[attention].inputs[0])] = factors;
    of_keys[projection_of(graph, graph[attention].inputs[1])] = factors;
  }
  return translate(graph, [&](Graph& into, NodeId id, std::vector<Value> inputs) {
    if (of_queries.contains(id)) scale_outputs(inputs, vector_beside(inputs[0], of_queries[id]));
    if (of_keys.contains(id)) scale_outputs(inputs, scalar(inputs[0], 1) / vector_beside(inputs[0], of_keys[id]));
    return into.add_copy(graph[id], inputs);
  });
}

}  // namespace

const Transform kEvenOutKeys{"even out the keys", plan_key_factors, fits_key_factors, even_out_keys};

}  // namespace hexport
