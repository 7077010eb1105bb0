#include "compiler/ir/graph.h"

#include "compiler/ir/nibbles.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {

Tensor Node::tensor() const {
  if (!encoding) return stored.to(type.dtype);
  return encoding.dequantize(encoding.four_bits ? Nibbles(stored, type.shape).product() : stored);
}

std::vector<Value> Value::inputs() const {
  return collect(node().inputs, [&](NodeId id) { return graph_->value(id); });
}

Value Graph::append(Node node) {
  if (const Status status = node.type.validate(); !status) check(status, describe(node));
  for (const NodeId input : node.inputs) {
    if (input != kNoNode) ++uses_[input];
  }
  if (node.role == Node::Role::kInput) inputs_.push_back(size());
  nodes_.push_back(std::move(node));
  uses_.push_back(0);
  return value(size() - 1);
}

Value Graph::add_input(std::string name, const Type& type, Encoding encoding) {
  return append({.role = Node::Role::kInput, .name = std::move(name), .type = type, .encoding = std::move(encoding)});
}

Value Graph::add_state(std::string name, const Type& type) {
  return append({.role = Node::Role::kState, .name = std::move(name), .type = type});
}

Value Graph::add_constant(Tensor tensor) { return add_constant(std::move(tensor), {}); }

Value Graph::add_constant(Tensor codes, Encoding encoding) {
  const DType dtype = encoding || is_float(codes.dtype()) ? DType::kF32 : codes.dtype();
  const Type type{dtype, codes.shape()};
  if (encoding.four_bits) codes = pack_nibbles(codes, encoding.block);
  return append({.role = Node::Role::kConstant,
                 .name = scope_,
                 .type = type,
                 .encoding = std::move(encoding),
                 .stored = std::move(codes)});
}

Value Graph::add(Op op, const std::vector<Value>& inputs) {
  Node node{.name = scope_, .op = std::move(op), .on_host = on_host_};
  std::vector<View> views;
  for (const Value input : inputs) {
    node.inputs.push_back(input.id());
    views.push_back(input ? View{input.type()} : View{});
  }
  while (!node.inputs.empty() && node.inputs.back() == kNoNode) node.inputs.pop_back();

  const Result<Type> type = node.op.kind().infer(node.op.attributes(), std::span<const View>(views));
  if (!type) {
    std::vector<std::string> types;
    for (const View& view : views) {
      if (view.present()) types.push_back(to_string(view));
    }
    fail("{} of {}: {}", describe(node), join(types), type.error().message);
  }
  node.type = *type;
  return append(std::move(node));
}

Value Graph::add_copy(const Node& node, const std::vector<Value>& inputs) {
  if (node.role != Node::Role::kOp) return append(node);
  set_scope_of(node);
  const Value copy = add(node.op, inputs);
  copy.node().encoding = node.encoding;
  copy.node().port = node.port;
  return copy;
}

void Graph::add_output(std::string name, Value value) {
  ++uses_[value.id()];
  outputs_.push_back({std::move(name), value.id()});
}

Graph Graph::pruned() const {
  // Depth first from the outputs, which also restores the order after a sweep has appended its replacements. The stack
  // is our own, as a chain of nodes can be longer than the call stack is deep.
  Graph result;
  std::vector<Value> copies(size());
  const auto pending = [&](NodeId id) { return id != kNoNode && !copies[id]; };
  const auto copy = [&](NodeId root) {
    for (std::vector<std::pair<NodeId, size_t>> stack{{root, 0}}; !stack.empty() && pending(root);) {
      auto& [id, next] = stack.back();
      const Node& node = nodes_[id];
      while (next < node.inputs.size() && !pending(node.inputs[next])) ++next;
      if (next < node.inputs.size()) {
        stack.emplace_back(node.inputs[next], 0);
        continue;
      }
      const auto inputs =
          collect(node.inputs, [&](NodeId input) { return input == kNoNode ? Value() : copies[input]; });
      copies[id] = result.add_copy(node, inputs);
      stack.pop_back();
    }
    return copies[root];
  };
  for (const NodeId input : inputs_) copy(input);
  for (const GraphOutput& output : outputs_) result.add_output(output.name, copy(output.node));
  return result;
}

std::string describe(const Node& node) {
  constexpr const char* kRoles[] = {"", "input", "constant", "state"};
  std::string what = node.op ? node.op.kind().name : kRoles[static_cast<int>(node.role)];
  return node.name.empty() ? what : fmt::format("{} '{}'", what, node.name);
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const auto inputs =
        collect(node.inputs, [](NodeId input) { return input == kNoNode ? "_" : fmt::format("%{}", input); });
    text += fmt::format("%{}: {}", id, to_string(node.type));
    if (node.encoding) text += fmt::format(" as {}", name_of(node.encoding.dtype));
    text += node.op ? fmt::format(" = {}({})  # {}\n", to_string(node.op), join(inputs), node.name)
                    : fmt::format(" = {}\n", describe(node));
  }
  for (const GraphOutput& output : graph.outputs())
    text += fmt::format("output '{}' = %{}\n", output.name, output.node);
  return text;
}

}  // namespace hexport
