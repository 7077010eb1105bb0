#include "compiler/ir/tail.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "compiler/ir/edges.h"
#include "compiler/ir/outputs.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/work.h"
#include "core/ops/by_index.h"
#include "core/ops/choose.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "core/ops/reduce.h"

namespace hexport {
namespace {

/// Whether an op that only the tail reads had better be part of it: the host does it in no time, and exactly.
bool leads_into_tail(const Graph& graph, const Node& node) {
  constexpr int64_t kFewElements = 1 << 16;
  if (is_heavy(graph, node) || node.op.is<Norm>() || node.op.is<GroupNorm>()) return false;
  if (node.op.has(kMovesValues) || node.op.is<Reduce>() || node.type.dtype != DType::kF32) return true;
  return node.type.count() <= kFewElements;
}

/// A plain ArgMax gives classes, which are right or wrong, and the gate counts those.
std::vector<NodeId> find_last_choices(const Graph& graph, const std::vector<NodeId>& layers) {
  const std::vector<bool> before_layers = find_ancestors(graph, layers);
  const std::vector<bool> before_more = find_ancestors(
      graph,
      nodes_where(graph, [&](NodeId id) { return graph[id].type.dtype == DType::kF32 || graph[id].op.is<Shorten>(); }));
  return nodes_where(graph, [&](NodeId id) {
    const Op& op = graph[id].op;
    const bool classifies = op.is<TopK>() && op.as<TopK>()->k == 1 && !before_more[id];
    return !before_layers[id] && !classifies && (op.has(kChooses) || op.is<Shorten>());
  });
}

class Splitter {
 public:
  Splitter(const Graph& graph, const std::vector<NodeId>& layers)
      : graph_(graph),
        from_layers_(find_descendants(graph, layers)),
        in_tail_(find_descendants(graph, find_last_choices(graph, layers))) {
    std::vector<int> reads_in_tail(graph.size()), reads_as_output(graph.size());
    for (const GraphOutput& output : graph.outputs()) ++reads_as_output[output.node];
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
      const bool only_for_tail = reads_in_tail[id] > 0 && reads_in_tail[id] + reads_as_output[id] == graph.uses(id);
      // What comes of the inputs alone is computed again, where the body needs it too.
      if ((only_for_tail && graph[id].op && leads_into_tail(graph, graph[id])) ||
          (reads_in_tail[id] > 0 && !from_layers_[id]))
        in_tail_[id] = true;
      for (const NodeId input : graph[id].inputs) {
        if (input != kNoNode && in_tail_[id]) ++reads_in_tail[input];
      }
    }

    for (const auto& [name, id] : graph.outputs()) names_.insert(name);
    for (const auto& [name, id] : graph.outputs()) {
      if (!in_tail_[id] && handed_over_.insert(id).second) outputs_.push_back({name, id});
    }
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!in_tail_[id] && reads_in_tail[id] > 0) hand_over(id);
    }
    const std::vector<bool> before_layers = find_ancestors(graph, layers);
    for (NodeId id = 0; id < graph.size(); ++id) {
      for (const NodeId input : graph[id].inputs) {
        if (input == kNoNode || !graph[input].op.has(kChooses) || !before_layers[input] || !from_layers_[input])
          continue;
        // The largest values themselves change no more than the operand does.
        if (!graph[id].op.is<GatherElements>() || graph[id].inputs[0] != graph[input].inputs[0]) show_choice(input);
      }
    }
  }

  bool finds_choices() const { return shows_choices_ || std::ranges::count(in_tail_, true) > 0; }
  const std::vector<GraphOutput>& body_outputs() const { return outputs_; }

  Graph tail() const {
    Graph tail;
    std::map<NodeId, Value> copies = {{kNoNode, {}}};
    for (const NodeId id : graph_.inputs()) copies[id] = tail.add_copy(graph_[id], {});
    for (const auto& [name, id] : outputs_) copies[id] = tail.add_input(name, graph_[id].type);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!in_tail_[id] || copies.contains(id)) continue;
      std::vector<Value> inputs;
      for (const NodeId input : graph_[id].inputs) inputs.push_back(copies.at(input));
      copies[id] = tail.add_copy(graph_[id], inputs);
    }
    for (const auto& [name, id] : graph_.outputs()) tail.add_output(name, copies.at(id));
    return tail;
  }

 private:
  void hand_over(NodeId id) {
    if (!handed_over_.insert(id).second) return;
    std::string name = graph_[id].name;
    for (int copy = 2; !names_.insert(name).second; ++copy) name = fmt::format("{} #{}", graph_[id].name, copy);
    outputs_.push_back({name, id});
  }

  /// Its indices, and the nearest floats that it is made from.
  void show_choice(NodeId choice) {
    shows_choices_ = true;
    for (std::vector<NodeId> stack = graph_[choice].inputs; !stack.empty();) {
      const NodeId id = stack.back();
      stack.pop_back();
      if (id == kNoNode || !from_layers_[id] || graph_[id].op.has(kChooses) || !traced_.insert(id).second) continue;
      if (graph_[id].type.dtype == DType::kF32) {
        hand_over(id);
      } else {
        stack.insert(stack.end(), graph_[id].inputs.begin(), graph_[id].inputs.end());
      }
    }
    hand_over(choice);
  }

  const Graph& graph_;
  std::vector<bool> from_layers_, in_tail_;
  std::vector<GraphOutput> outputs_;
  std::set<NodeId> handed_over_, traced_;
  std::set<std::string> names_;
  bool shows_choices_ = false;
};

}  // namespace

std::optional<Graph> split_off_tail(Graph& graph) {
  // A product of two results, such as the masks of the boxes that were kept, may be in the tail.
  const std::vector<NodeId> layers =
      nodes_where(graph, [&](NodeId id) { return is_heavy(graph, graph[id]) && !graph[id].op.is<MatMul>(); });
  if (layers.empty()) return std::nullopt;
  const Splitter splitter(graph, layers);
  if (!splitter.finds_choices()) return std::nullopt;
  Graph tail = splitter.tail();
  graph = with_outputs(graph, splitter.body_outputs());
  return tail;
}

Graph with_tail(const Graph& body, const Graph& tail) {
  Graph whole;
  const std::vector<Value> of_body = append_graph(whole, body);
  std::vector<NodeId> given = body.inputs();
  for (const GraphOutput& output : body.outputs()) given.push_back(output.node);
  auto next = given.begin();
  const std::vector<Value> of_tail = append_graph(whole, tail, [&](Graph& into, NodeId id, const auto& inputs) {
    return tail[id].role == Node::Role::kInput ? of_body[*next++] : into.add_copy(tail[id], inputs);
  });
  for (const auto& [name, id] : tail.outputs()) whole.add_output(name, of_tail[id]);
  for (const auto& [name, id] : body.outputs()) whole.add_output(name, of_body[id]);
  return whole;
}

}  // namespace hexport
