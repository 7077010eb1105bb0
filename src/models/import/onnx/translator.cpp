#include "models/import/onnx/translator.h"

#include "core/base/arena.h"
#include "core/ops/call.h"
#include "models/import/onnx/bad_model.h"
#include "models/import/onnx/operators/operators.h"
#include "support/common/collect.h"
#include "support/common/text.h"

namespace hexport::onnx {
namespace {

/// Every node of the graph keeps a copy of its name. Exporters' longest are a fifth of this.
constexpr size_t kLongestName = 512;

/// Older opsets broadcast by other rules.
constexpr int64_t kOldestOpset = 7;

Obstacle obstacle_of(const NodeProto& node, const std::string& name, std::string_view message) {
  constexpr std::string_view kBreak = "\n  ";
  const size_t end = message.find(kBreak);
  const std::string_view remedy =
      end == std::string_view::npos ? "check the inputs' shapes, or export the model without this form of the operator"
                                    : message.substr(end + kBreak.size());
  std::string reason(message.substr(0, end));
  const std::string our_op = fmt::format(" '{}' of ", name);  // How the graph begins its refusals.
  if (const size_t at = reason.find(our_op); at != std::string::npos) reason.replace(0, at + our_op.size(), "for ");
  return {name, node.full_type(), reason, std::string(remedy)};
}

/// A tensor becomes the list of its elements.
CustomOp::Attribute plain_attribute(const Attribute& attribute, Constants& constants) {
  if (!attribute.tensor)
    return {
        attribute.is_list, attribute.integers, attribute.floats, {attribute.strings.begin(), attribute.strings.end()}};
  const Tensor tensor = constants.load(*attribute.tensor).tensor();
  if (is_float(tensor.dtype())) return {.is_list = true, .floats = elements_of<float>(tensor)};
  return {.is_list = true, .integers = elements_of<int64_t>(tensor)};
}

/// A Call, with a Part for each output.
Values add_call(Graph& graph, int64_t callee, const Values& inputs, const std::vector<Type>& outputs) {
  std::vector<Part> parts;
  int64_t bytes = 0;
  for (const Type& type : outputs) {
    check(type.validate(), to_string(type));
    parts.push_back({bytes, type});
    bytes += static_cast<int64_t>(round_up(type.bytes(), kAlignment));
  }
  const Value call = graph.add(Call{callee, bytes}, inputs);
  return collect(parts, [&](const Part& part) { return graph.add(part, {call}); });
}

}  // namespace

/// The names of one graph, or of one call of a function.
struct Translator::Scope {
  const Scope* outer = nullptr;  ///< A subgraph sees the names around it. A function does not.
  int depth = 0;
  int64_t opset = 0;
  std::string prefix;
  const AttributeMap* arguments = nullptr;  ///< The attributes of the function's caller.
  std::unordered_map<std::string_view, Value> values;
  std::unordered_map<std::string_view, const TensorProto*> initializers;
  std::unordered_map<std::string_view, const ValueInfo*> types;

  AttributeMap attributes_of(const NodeProto& node) const {
    AttributeMap resolved;
    for (const Attribute& attribute : node.attributes) {
      if (attribute.reference.empty()) {
        resolved[attribute.name] = &attribute;
      } else if (arguments != nullptr && arguments->contains(attribute.reference)) {
        resolved[attribute.name] = arguments->at(attribute.reference);
      }
    }
    return resolved;
  }

  /// The scope that defines a name, if any does.
  const Scope* owner_of(std::string_view name) const {
    if (values.contains(name) || initializers.contains(name)) return this;
    return outer == nullptr ? nullptr : outer->owner_of(name);
  }
};

Values Translator::run(const Values& inputs) {
  Values outputs = add_subgraph(model_.graph, inputs, {.depth = -1, .opset = model_.opset}, "");
  for (size_t index = 0; Value & output : outputs) {
    const std::string name(model_.graph.outputs[index++].name);
    result_.graph().set_scope(name);
    if (sources_.sequences.contains(output.id())) {
      result_.obstacles.push_back({name, "output", "it is a sequence", "export the model with tensors as outputs"});
    }
    output = lengths_.as_output(output);
  }
  return outputs;
}

Values Translator::add_subgraph(const GraphProto& graph, const Values& inputs, const Scope& outer,
                                const std::string& name) {
  if (inputs.size() != graph.inputs.size()) fail("its subgraph takes {}", counted(graph.inputs.size(), "input"));
  Scope scope{&outer, outer.depth + 1, outer.opset, outer.prefix, outer.arguments};
  for (size_t i = 0; i < inputs.size(); ++i) scope.values[graph.inputs[i].name] = inputs[i];
  Values outputs = add_graph(graph, scope);
  result_.graph().set_scope(name);
  return outputs;
}

Values Translator::add_graph(const GraphProto& graph, Scope& scope) {
  if (scope.depth > kMaxNesting)
    throw BadModel(fmt::format("its functions call themselves, or nest deeper than the limit of {}", kMaxNesting));
  count_names(1 + graph.inputs.size() + graph.initializers.size() + graph.value_info.size() + graph.outputs.size());
  for (const TensorProto& tensor : graph.initializers) scope.initializers[tensor.name] = &tensor;
  for (const ValueInfo& info : graph.value_info) scope.types[info.name] = &info;
  for (const ValueInfo& info : graph.outputs) {
    if (info.shape) scope.types[info.name] = &info;
  }
  for (const NodeProto& node : graph.nodes) add_node(node, scope);

  return collect(graph.outputs, [&](const ValueInfo& output) { return look_up(output.name, scope); });
}

void Translator::add_node(const NodeProto& node, Scope& scope) {
  const std::string name = (scope.prefix + std::string(node.label().substr(0, kLongestName))).substr(0, kLongestName);
  count_names(1 + node.inputs.size() + node.outputs.size() + node.attributes.size());
  result_.graph().set_scope(name);
  result_.operators[name] = node.full_type();
  Values outputs;
  try {
    outputs = add_outputs(node, scope, name);
    for (Value& output : outputs) output = lengths_.settled(output);
    constants_.fold();
  } catch (const BadModel&) {
    throw;
  } catch (const Failure& failure) {
    result_.obstacles.push_back(obstacle_of(node, name, failure.what()));
    constants_.skip_unfolded();
    outputs = add_stand_ins(node, scope);
  }
  outputs.resize(node.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) scope.values[node.outputs[i]] = outputs[i];
}

Values Translator::add_outputs(const NodeProto& node, const Scope& scope, const std::string& name) {
  Operation operation{
      node,     scope.opset, scope.attributes_of(node), {}, Values(node.outputs.size()), result_.graph(), constants_,
      lengths_, sources_};
  bool hidden = false;
  for (const std::string_view input : node.inputs) {
    operation.inputs.push_back(look_up(input, scope));
    hidden = hidden || (!input.empty() && !operation.inputs.back() && scope.owner_of(input) != nullptr);
  }
  const auto function = model_.functions.find({node.domain, node.type, node.overload});
  if (function != model_.functions.end()) return add_function(function->second, operation, scope, name);
  const Operator* known = find_operator(node.full_type());
  if (known == nullptr) return add_custom(operation, scope, name);
  if (hidden) return {};
  if (node.domain.empty() && scope.opset < kOldestOpset)
    fail("it is of opset {}, and hexport reads {} and later\n  convert the model with onnx.version_converter",
         scope.opset, kOldestOpset);

  bool expanded = false;
  operation.expand = [&](const GraphProto& graph, const Values& inputs) {
    expanded = true;
    return add_subgraph(graph, inputs, scope, name);
  };
  operation.set_output(0, import_with_lengths(*known, operation));
  for (size_t i = 0; i < node.outputs.size() && !expanded; ++i) {
    if (operation.wants(i) && !operation.outputs[i])
      fail("hexport does not compute its output '{}'\n  export the model without that output", node.outputs[i]);
  }
  return operation.outputs;
}

Values Translator::add_function(const FunctionProto& function, Operation& call, const Scope& caller,
                                const std::string& name) {
  const std::vector<ValueInfo>& parameters = function.body.inputs;
  if (!function.body.captures.empty()) fail("it reads '{}', which nothing defines", function.body.captures[0]);
  if (call.inputs.size() > parameters.size()) fail("the function takes {}", counted(parameters.size(), "input"));
  if (call.outputs.size() > function.body.outputs.size())
    fail("the function has {}", counted(function.body.outputs.size(), "output"));
  count_names(function.defaults.size());
  for (const Attribute& fallback : function.defaults) call.attributes.emplace(fallback.name, &fallback);

  Scope scope{nullptr, caller.depth + 1, function.opset > 0 ? function.opset : caller.opset, name + "/",
              &call.attributes};
  // A parameter that is left out stays undefined, which reads as absent.
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const std::string_view argument = call.node.inputs[i];
    if (!argument.empty() && caller.owner_of(argument) != nullptr) scope.values[parameters[i].name] = call.inputs[i];
  }
  return add_graph(function.body, scope);
}

Values Translator::add_custom(const Operation& operation, const Scope& scope, const std::string& name) {
  const NodeProto& node = operation.node;
  CustomOp& op = result_.custom_ops.emplace_back(CustomOp{std::string(node.domain), std::string(node.type), name});
  for (const auto& [key, value] : operation.attributes)
    op.attributes[std::string(key)] = plain_attribute(*value, constants_);
  Values inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i].empty() || scope.owner_of(node.inputs[i]) == nullptr) continue;
    if (lengths_.varies(operation.inputs[i])) refuse_varying(operation, i);
    inputs.push_back(operation.inputs[i]);
    op.inputs.push_back(inputs.back() ? inputs.back().type() : Type());
  }
  for (const std::string_view output : node.outputs) op.outputs.push_back(declared_type(output, scope));

  if (!std::ranges::all_of(op.inputs, &Type::present)) return {};
  if (options_.infer_custom) op.outputs = options_.infer_custom(op).value_or(op.outputs);
  if (op.outputs.size() != node.outputs.size()) fail("its plug-in gives {}", counted(op.outputs.size(), "output"));
  if (!std::ranges::all_of(op.outputs, &Type::present)) return {};
  return add_call(result_.graph(), std::ssize(result_.custom_ops) - 1, inputs, op.outputs);
}

/// Inputs of the graph in place of an obstacle's outputs, so that the nodes after it are tried too. Not for a node
/// that would have given constants: whatever needs to know them would be reported as well, wrongly.
Values Translator::add_stand_ins(const NodeProto& node, const Scope& scope) {
  const auto varies = [&](std::string_view name) {
    const Scope* owner = name.empty() ? nullptr : scope.owner_of(name);
    return owner != nullptr && owner->values.contains(name) && !owner->values.at(name).is_constant();
  };
  if (std::ranges::none_of(node.inputs, varies)) return {};
  Values outputs;
  for (const std::string_view output : node.outputs) {
    const Type type = declared_type(output, scope);
    outputs.push_back(type.present() ? result_.graph().add_input(scope.prefix + std::string(output), type) : Value());
  }
  return outputs;
}

Value Translator::look_up(std::string_view name, const Scope& scope) {
  const Scope* owner = name.empty() ? nullptr : scope.owner_of(name);
  if (owner == nullptr) return {};
  const auto value = owner->values.find(name);
  return value != owner->values.end() ? value->second : constants_.load(*owner->initializers.at(name));
}

Type Translator::declared_type(std::string_view name, const Scope& scope) const {
  const auto info = scope.types.find(name);
  return info == scope.types.end() ? Type() : type_of(*info->second, symbols_);
}

void Translator::count_names(size_t count) {
  names_ += count;
  if (names_ + result_.graph().size() <= kMaxNames) return;
  throw BadModel(fmt::format(
      "its nodes and their connections exceed the limit of {}, once functions and loops are expanded", kMaxNames));
}

}  // namespace hexport::onnx
