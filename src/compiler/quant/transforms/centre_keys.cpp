#include "compiler/ir/rewrite.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/quant/transforms/transform.h"
#include "core/ops/attention.h"

namespace hexport {
namespace {

Sites plan_key_means(const Graph& graph, const Statistics& statistics) {
  Sites sites;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!node.op.is<Attention>() || !is_private_linear(graph, node.inputs[1])) continue;
    const std::vector<float>& means = statistics[node.inputs[1]].channel_means;
    if (!means.empty()) sites[node.inputs[1]] = means;
  }
  return sites;
}

bool fits_keys(const Graph& graph, NodeId id, const SiteNumbers& means) {
  if (!is_private_linear(graph, id) || std::ssize(means) != graph[id].type.shape[-1]) return false;
  const NodeId reader = readers_of(graph)[id][0];
  return reader != kNoNode && graph[reader].op.is<Attention>() && graph[reader].inputs[1] == id;
}

Graph centre_keys(const Graph& graph, const Sites& sites) {
  return translate(graph, [&](Graph& into, NodeId id, std::vector<Value> inputs) {
    if (sites.contains(id)) lower_outputs(inputs, sites.at(id));
    return into.add_copy(graph[id], inputs);
  });
}

}  // namespace

const Transform kCentreKeys{"centre the keys", plan_key_means, fits_keys, centre_keys};

}  // namespace hexport
