#include "compiler/ir/rewrite.h"

#include <numeric>

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {

/// One walk over a graph. Readers are pointed at a replacement only when the walk reaches them, so it takes linear
/// time, while the counts of uses are right throughout.
class Sweep {
 public:
  explicit Sweep(Graph& graph) : graph_(graph), replacements_(graph.size()) {
    std::iota(replacements_.begin(), replacements_.end(), 0);
  }

  bool run(const std::vector<Rule>& rules) {
    bool changed = false;
    for (NodeId id = 0; id < std::ssize(replacements_); ++id) {
      for (NodeId& input : graph_[id].inputs) {
        if (input != kNoNode) input = replacements_[input];
      }
      if (graph_[id].op && graph_.uses(id) > 0) changed |= offer(graph_.value(id), rules);
    }
    for (GraphOutput& output : graph_.outputs_) output.node = replacements_[output.node];
    return changed;
  }

 private:
  bool offer(Value root, const std::vector<Rule>& rules) {
    graph_.set_scope_of(root.node());
    for (const Rule& rule : rules) {
      const Value replacement = rule(root);
      if (!replacement || replacement == root) continue;
      if (replacement.type() != root.type()) {
        fail("internal error: a rewrite turned {} from {} into {}", describe(root.node()), to_string(root.type()),
             to_string(replacement.type()));
      }
      replacements_[root.id()] = replacement.id();
      graph_.uses_[replacement.id()] += std::exchange(graph_.uses_[root.id()], 0);
      release(root.id());
      return true;
    }
    return false;
  }

  /// Takes back the uses of a node that nothing reads any more, and frees the constants that only it read.
  void release(NodeId unread) {
    for (std::vector<NodeId> stack{unread}; !stack.empty();) {
      Node& node = graph_[stack.back()];
      stack.pop_back();
      node.stored = {};
      for (const NodeId input : node.inputs) {
        if (input != kNoNode && --graph_.uses_[input] == 0) stack.push_back(input);
      }
    }
  }

  Graph& graph_;
  std::vector<NodeId> replacements_;
};

bool rewrite_once(Graph& graph, const std::vector<Rule>& rules) {
  const bool changed = Sweep(graph).run(rules);
  graph = graph.pruned();
  return changed;
}

void rewrite(Graph& graph, const std::vector<Rule>& rules) {
  constexpr int kMaxSweeps = 64;  // Real models settle in fewer than ten; two rules that undo each other never do.
  for (int sweep = 0; rewrite_once(graph, rules); ++sweep) {
    if (sweep == kMaxSweeps) fail("internal error: the rewrites do not settle");
  }
}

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

Graph translate(const Graph& graph, const Translation& translation) {
  Graph result;
  const std::vector<Value> translated = append_graph(result, graph, translation);
  for (const GraphOutput& output : graph.outputs()) result.add_output(output.name, translated[output.node]);
  return result.pruned();
}

}  // namespace hexport
