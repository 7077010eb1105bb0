#include "compiler/ir/append.h"

namespace hexport {

std::vector<Value> append_graph(Graph& into, const Graph& graph, const Translation& translation) {
  std::vector<Value> translated;
  for (NodeId id = 0; id < graph.size(); ++id) {
    std::vector<Value> inputs;
    for (const NodeId input : graph[id].inputs) inputs.push_back(input == kNoNode ? Value() : translated[input]);
    into.set_scope_of(graph[id]);
    translated.push_back(translation(into, id, inputs));
  }
  return translated;
}

std::vector<Value> append_graph(Graph& into, const Graph& graph) {
  return append_graph(into, graph,
                      [&](Graph&, NodeId id, const auto& inputs) { return into.add_copy(graph[id], inputs); });
}

}  // namespace hexport
