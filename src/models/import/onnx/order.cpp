#include "models/import/onnx/order.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/outputs.h"
#include "support/common/failure.h"

namespace hexport::onnx {
namespace {

Names names_read_by(const NodeProto& node) {
  Names names = node.inputs;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.graph) std::ranges::copy(attribute.graph->captures, std::back_inserter(names));
  }
  return names;
}

class NodeSorter {
 public:
  explicit NodeSorter(GraphProto& graph) : graph_(graph), states_(graph.nodes.size()) {
    for (const TensorProto& tensor : graph.initializers) producers_.emplace(tensor.name, kGiven);
    for (const ValueInfo& input : graph.inputs) define(input.name, kGiven);
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      for (const std::string_view output : graph.nodes[index].outputs) define(output, index);
    }
  }

  void sort() && {
    for (size_t index = 0; index < states_.size(); ++index) place(index);
    for (const ValueInfo& output : graph_.outputs) producer_of(output.name);
    graph_.nodes = std::move(sorted_);
  }

 private:
  static constexpr size_t kGiven = SIZE_MAX;  // In place of a node's index.
  enum class State : uint8_t { kWaiting, kOpen, kPlaced };

  void define(std::string_view name, size_t producer) {
    if (!name.empty() && !producers_.emplace(name, producer).second) fail("it defines '{}' twice", name);
  }

  size_t producer_of(std::string_view name) {
    const auto [entry, is_new] = producers_.emplace(name, kGiven);
    if (is_new && !name.empty()) graph_.captures.push_back(name);
    return entry->second;
  }

  /// Depth first, on a stack of our own: a chain of nodes can be longer than the call stack is deep.
  void place(size_t root) {
    std::vector<std::pair<size_t, Names>> stack;
    const auto open = [&](size_t index) {
      if (index == kGiven || states_[index] == State::kPlaced) return;
      if (states_[index] == State::kOpen) fail("it has a cycle through the node '{}'", graph_.nodes[index].label());
      states_[index] = State::kOpen;
      stack.emplace_back(index, names_read_by(graph_.nodes[index]));
    };
    for (open(root); !stack.empty();) {
      auto& [index, unread] = stack.back();
      if (unread.empty()) {
        states_[index] = State::kPlaced;
        sorted_.push_back(std::move(graph_.nodes[index]));
        stack.pop_back();
      } else {
        const std::string_view name = unread.back();
        unread.pop_back();
        open(producer_of(name));
      }
    }
  }

  GraphProto& graph_;
  std::vector<State> states_;
  std::unordered_map<std::string_view, size_t> producers_;
  std::vector<NodeProto> sorted_;
};

}  // namespace

void order_nodes(GraphProto& graph) { NodeSorter(graph).sort(); }

void drop_other_outputs(GraphProto& graph, const std::vector<std::string>& wanted) {
  std::vector<std::string> names;
  for (const ValueInfo& output : graph.outputs) names.emplace_back(output.name);
  std::vector<ValueInfo> kept;
  for (const size_t index : find_outputs(names, wanted)) kept.push_back(graph.outputs[index]);
  std::ranges::copy(std::exchange(graph.outputs, kept), std::back_inserter(graph.value_info));

  std::unordered_set<std::string_view> needed(wanted.begin(), wanted.end());
  std::vector<NodeProto> nodes;
  for (NodeProto& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, [&](auto name) { return !name.empty() && needed.contains(name); })) continue;
    for (const std::string_view name : names_read_by(node)) needed.insert(name);
    nodes.push_back(std::move(node));
  }
  graph.nodes.assign(std::move_iterator(nodes.rbegin()), std::move_iterator(nodes.rend()));
}

}  // namespace hexport::onnx
