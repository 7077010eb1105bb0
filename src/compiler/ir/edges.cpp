#include "compiler/ir/edges.h"

#include "core/ops/cast.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/reduce.h"

namespace hexport {

bool rearranges(const Op& op) { return op.is<Reshape>() || op.is<Transpose>() || op.is<Slice>(); }

bool moves_values(const Op& op) { return rearranges(op) || op.is<Broadcast>() || op.is<Concat>(); }

bool is_light(const Op& op) {
  return moves_values(op) || op.is<Pad>() || op.is<Cast>() || op.is<Unary>() || op.is<Binary>() || op.is<Clip>() ||
         op.is<Select>() || op.is<Reduce>() || op.is<Norm>() || op.is<Softmax>();
}

std::vector<bool> find_entrance(const Graph& graph) {
  std::vector<bool> within(graph.size());
  const auto is_within = [&](NodeId input) -> bool { return input == kNoNode || within[input]; };
  for (NodeId id = 0; id < graph.size(); ++id)
    within[id] = !graph[id].op || (is_light(graph[id].op) && std::ranges::all_of(graph[id].inputs, is_within));
  return within;
}

std::vector<bool> find_exit(const Graph& graph) {
  std::vector<bool> within(graph.size(), true);
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (within[id] && is_light(graph[id].op)) continue;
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

}  // namespace hexport
