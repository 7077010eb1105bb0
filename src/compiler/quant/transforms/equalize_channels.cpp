#include <cmath>

#include "compiler/ir/rewrite.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/quant/transforms/transform.h"
#include "core/ops/attention.h"
#include "core/ops/conv.h"
#include "core/ops/pool.h"

namespace hexport {
namespace {

/// The layer whose channels reach `reader` alone, each through ops that commute with a positive factor.
NodeId source_of(const Graph& graph, NodeId reader) {
  const auto conv = graph[reader].op.as<Conv>();
  if (!is_plain_layer(graph, reader) || (conv && conv->groups > 1 && !is_depthwise(graph, graph[reader])))
    return kNoNode;
  const int64_t channels = graph[graph[reader].inputs[0]].type.shape[-1];
  for (NodeId id = graph[reader].inputs[0];
       graph.uses(id) == 1 && graph[id].type.rank() > 0 && graph[id].type.shape[-1] == channels;) {
    if (is_plain_layer(graph, id)) return id;
    const Node& node = graph[id];
    if (node.op == Op(Unary{Unary::Function::kRelu}) || node.op.is<Pool>()) {
      id = node.inputs[0];
    } else if (node.op == Op(Binary{Binary::Function::kMultiply})) {
      id = node.inputs[is_plain_layer(graph, node.inputs[0]) ? 0 : 1];
    } else if (node.op.is<Attention>()) {
      id = node.inputs[2];
    } else {
      break;
    }
  }
  return kNoNode;
}

/// A site is the reading layer, and its numbers are what each channel that it reads is divided by.
Sites plan_channels(const Graph& graph, const Statistics& statistics) {
  constexpr float kWidestFactor = 16;  // A channel that calibration saw nearly silent may yet speak.
  Sites sites;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (source_of(graph, id) == kNoNode) continue;
    std::vector<float> factors = statistics[graph[id].inputs[0]].channel_peaks;
    if (factors.empty()) continue;
    // Unless it is depthwise, a layer's scales are shared by the channels that it reads, so the two meet halfway.
    if (!is_depthwise(graph, graph[id])) {
      const Tensor weights = graph[graph[id].inputs[1]].tensor();
      std::vector<float> largest(factors.size(), 1e-20f);
      for (int64_t i = 0; i < weights.count(); ++i) {
        largest[i % largest.size()] = std::max(largest[i % largest.size()], std::abs(weights.values()[i]));
      }
      std::ranges::transform(factors, largest, factors.begin(),
                             [](float peak, float weight) { return std::sqrt(peak / weight); });
    }
    const float middle = median_of(factors);
    if (!(middle > 0)) continue;
    for (float& factor : factors) factor = std::clamp(factor / middle, 1 / std::sqrt(kWidestFactor), kWidestFactor);
    sites[id] = std::move(factors);
  }
  return sites;
}

bool fits_channels(const Graph& graph, NodeId id, const SiteNumbers& factors) {
  return source_of(graph, id) != kNoNode && are_factors(factors, graph[graph[id].inputs[0]].type.shape[-1]);
}

Graph equalize_channels(const Graph& graph, const Sites& sites) {
  std::map<NodeId, NodeId> reader_of;
  for (const auto& [reader, factors] : sites) reader_of[source_of(graph, reader)] = reader;
  return translate(graph, [&](Graph& into, NodeId id, std::vector<Value> inputs) {
    if (reader_of.contains(id))
      scale_outputs(inputs, scalar(inputs[0], 1) / vector_beside(inputs[0], sites.at(reader_of[id])));
    if (sites.contains(id)) {
      const Value factors = vector_beside(inputs[0], sites.at(id));
      inputs[1] = inputs[1] * (is_depthwise(graph, graph[id]) ? reshape(factors, {-1, 1, 1, 1}) : factors);
    }
    return into.add_copy(graph[id], inputs);
  });
}

}  // namespace

const Transform kEqualizeChannels{"equalize channels", plan_channels, fits_channels, equalize_channels};

}  // namespace hexport
