#include <map>

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/ir/rewrite.h"
#include "compiler/targets/htp/legalize.h"

namespace hexport::htp {

Graph merge_projections(const Graph& graph) {
  std::map<NodeId, std::vector<NodeId>> projections_of;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (is_plain_linear(graph, id)) projections_of[graph[id].inputs[0]].push_back(id);
  }
  std::map<NodeId, Value> parts;
  return translate(graph, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    if (parts.contains(id)) return parts[id];
    if (!is_plain_linear(graph, id) || projections_of[graph[id].inputs[0]].size() == 1)
      return into.add_copy(graph[id], inputs);

    const std::vector<NodeId>& layers = projections_of[graph[id].inputs[0]];
    std::vector<Value> weights, biases;
    for (const NodeId layer : layers) {
      weights.push_back(into.add_constant(graph[graph[layer].inputs[1]].tensor()));
      biases.push_back(into.add_constant(bias_of(graph, layer)));
    }
    const Value merged = linear(inputs[0], concat(weights, 0), concat(biases, 0));
    for (int64_t start = 0; const NodeId layer : layers) {
      into.set_scope(graph[layer].name);
      parts[layer] = slice(merged, -1, start, graph[layer].type.shape[-1]);
      start += graph[layer].type.shape[-1];
    }
    return parts[id];
  });
}

}  // namespace hexport::htp
