#include "compiler/ir/layer.h"
#include "compiler/pipeline/tuning/choices.h"
#include "compiler/targets/htp/placement.h"

namespace hexport {
namespace {

constexpr int kMostGroups = 32;  // Each costs a trial.

}  // namespace

LayerGroups group_layers(const Graph& graph) {
  // The graph's order has all that the first output needs before anything that only the others do.
  const NodeId end = graph.outputs().front().node + 1;
  const std::vector<htp::Place> places = htp::place_nodes(graph);
  std::vector<NodeId> last_read(graph.size());
  int layers = 0;
  for (NodeId id = 0; id < end; ++id) {
    layers += is_layer(graph[id]);
    for (const NodeId input : graph[id].inputs) {
      if (input != kNoNode && places[input] == htp::Place::kNpu) last_read[input] = id;
    }
  }

  LayerGroups groups{std::vector<int>(graph.size()), 1};
  NodeId busy_until = 0;
  for (NodeId id = 0, layers_here = 0; id < end; ++id) {
    groups.of_node[id] = groups.count - 1;
    layers_here += is_layer(graph[id]);
    const bool only_value_alive = busy_until <= id && last_read[id] > id;
    const bool ends_layer = graph.uses(id) > 1 || (last_read[id] > id && is_layer(graph[last_read[id]]));
    if (only_value_alive && ends_layer && layers_here >= std::max(layers / kMostGroups, 1)) {
      ++groups.count;
      layers_here = 0;
    }
    busy_until = std::max(busy_until, last_read[id]);
  }
  for (NodeId id = end; id < graph.size(); ++id) {
    for (const NodeId input : graph[id].inputs)
      groups.of_node[id] = std::max(groups.of_node[id], input == kNoNode ? 0 : groups.of_node[input]);
  }
  return groups;
}

}  // namespace hexport
