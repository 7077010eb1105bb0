#include "compiler/ir/edges.h"

namespace hexport {

std::vector<bool> find_entrance(const Graph& graph) {
  std::vector<bool> within(graph.size());
  const auto is_within = [&](NodeId input) -> bool { return input == kNoNode || within[input]; };
  for (NodeId id = 0; id < graph.size(); ++id)
    within[id] = !graph[id].op || (graph[id].op.has(kLight) && std::ranges::all_of(graph[id].inputs, is_within));
  return within;
}

std::vector<bool> find_exit(const Graph& graph) {
  std::vector<bool> within(graph.size(), true);
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (within[id] && graph[id].op.has(kLight)) continue;
    within[id] = false;
    for (const NodeId input : graph[id].inputs) {
      if (input != kNoNode) within[input] = false;
    }
  }
  return within;
}

std::vector<bool> find_ancestors(const Graph& graph, Span<const NodeId> nodes) {
  std::vector<bool> found(graph.size());
  for (const NodeId id : nodes) found[id] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    for (const NodeId input : graph[id].inputs) {
      if (found[id] && input != kNoNode) found[input] = true;
    }
  }
  return found;
}

std::vector<bool> find_descendants(const Graph& graph, Span<const NodeId> nodes) {
  std::vector<bool> found(graph.size());
  for (const NodeId id : nodes) found[id] = true;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (std::ranges::any_of(graph[id].inputs, [&](NodeId input) { return input != kNoNode && found[input]; }))
      found[id] = true;
  }
  return found;
}

std::vector<NodeId> nodes_where(const Graph& graph, FunctionRef<bool(NodeId)> holds) {
  std::vector<NodeId> nodes;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (holds(id)) nodes.push_back(id);
  }
  return nodes;
}

}  // namespace hexport
