#include "compiler/targets/htp/packaged_calls.h"

#include "compiler/targets/htp/spec_writer.h"
#include "core/ops/call.h"
#include "support/common/failure.h"

namespace hexport::htp {
namespace {

/// With the types that `op-package` declares in its XML.
qnn::ParamSpec package_param(const CustomOp& op, const std::string& name, SpecWriter& writer) {
  const auto& [is_list, integers, floats, strings] = op.attributes.at(name);
  const bool too_wide =
      std::ranges::any_of(integers, [](int64_t value) { return value != static_cast<int32_t>(value); });
  if (!strings.empty() || too_wide) {
    fail(
        "the attribute '{}' of '{}' is {}, which hexport cannot pass to a QNN package\n"
        "  run the node on the CPU: give --allow-cpu-fallback instead of --op-package",
        name, op.node, too_wide ? "wider than 32 bits" : "text");
  }
  if (floats.empty()) {
    return is_list ? writer.param(name, {std::ssize(integers)}, integers, qnn::DataType::kInt32)
                   : SpecWriter::param(name, integers.at(0), qnn::DataType::kInt32);
  }
  if (!is_list) return SpecWriter::param(name, floats[0]);
  const Tensor values = Tensor::of({std::ssize(floats)}, floats);
  return {.name = name,
          .tensor = writer.tensor_for({.role = Node::Role::kConstant, .type = values.type(), .stored = values})};
}

}  // namespace

void give_calls_to_npu(Graph& graph, const PackagedCalls& calls) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto call = graph[id].op.as<Call>();
    if (call && calls.contains(call->callee)) graph[id].op = Call{call->callee, call->bytes, /*packaged=*/true};
  }
}

bool is_packaged(const Graph& graph, NodeId id) {
  const auto call = graph[graph[id].op.is<Part>() ? graph[id].inputs[0] : id].op.as<Call>();
  return call && call->packaged;
}

void lower_packaged(const PackagedCall& call, std::vector<int> inputs, const std::map<int64_t, int>& results,
                    SpecWriter& writer) {
  const CustomOp& op = call.op;
  std::vector<qnn::ParamSpec> params;
  params.reserve(op.attributes.size());
  for (const auto& [name, value] : op.attributes) params.push_back(package_param(op, name, writer));

  // The kernel writes every output, read or not. One that is not was never calibrated, and any encoding will do for it.
  std::vector<int> outputs;
  const std::vector<size_t> offsets = result_offsets(op);
  for (size_t index = 0; index < op.outputs.size(); ++index) {
    const auto read = results.find(static_cast<int64_t>(offsets[index]));
    outputs.push_back(read != results.end() ? read->second
                                            : writer.tensor_like(results.begin()->second, op.outputs[index].shape));
  }
  qnn::NodeSpec& node = writer.node(op.type, std::move(inputs), outputs[0], std::move(params));
  node.outputs = outputs;
  node.package = call.package;
}

}  // namespace hexport::htp
