#include "compiler/ir/rewrite.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/quant/transforms/transform.h"
#include "core/ops/attention.h"

namespace hexport {
namespace {

/// With a mask, a query may see no key, and then its weights do not add up to 1.
bool can_centre(const Graph& graph, const std::vector<NodeId>& readers, NodeId id) {
  const Node& node = graph[id];
  return node.op.is<Attention>() && node.inputs.size() == 3 && is_private_linear(graph, node.inputs[2]) &&
         graph[node.inputs[2]].type.shape[2] == node.type.shape[2] && readers.size() == 1 && readers[0] != kNoNode &&
         is_plain_linear(graph, readers[0]);
}

/// A site is an Attention.
Sites plan_value_means(const Graph& graph, const Statistics& statistics) {
  const auto readers = readers_of(graph);
  Sites sites;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!can_centre(graph, readers[id], id)) continue;
    const std::vector<float>& means = statistics[graph[id].inputs[2]].channel_means;
    if (!means.empty()) sites[id] = means;
  }
  return sites;
}

bool fits_values(const Graph& graph, NodeId id, const SiteNumbers& means) {
  return can_centre(graph, readers_of(graph)[id], id) && std::ssize(means) == graph[id].type.shape[2];
}

Graph centre_values(const Graph& graph, const Sites& sites) {
  Sites of_values;
  for (const auto& [attention, means] : sites) of_values[graph[attention].inputs[2]] = means;
  return translate(graph, [&](Graph& into, NodeId id, std::vector<Value> inputs) {
    if (graph[id].op && sites.contains(graph[id].inputs[0]) && is_plain_linear(graph, id)) {
      inputs.resize(3);
      inputs[2] = linear(vector_beside(inputs[0], sites.at(graph[id].inputs[0])), inputs[1], inputs[2]);
    }
    if (of_values.contains(id)) lower_outputs(inputs, of_values[id]);
    return into.add_copy(graph[id], inputs);
  });
}

}  // namespace

const Transform kCentreValues{"centre the values", plan_value_means, fits_values, centre_values};

}  // namespace hexport
