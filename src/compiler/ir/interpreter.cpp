#include "compiler/ir/interpreter.h"

#include "compiler/ir/tensors.h"
#include "core/ops/call.h"
#include "support/common/cancel.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {

Tensor evaluate(const Op& op, const std::vector<Tensor>& inputs, const Machine& machine) {
  const std::vector<View> views = collect(inputs, &Tensor::view);
  const Inputs in(views);
  const StepKind& kind = op.kind();
  Tensor output(unwrap(kind.infer(op.attributes(), in), kind.name));
  if (output.count() == 0) return output;

  if (op.is<Call>() && machine.call) {
    machine.call(op.as<Call>()->callee, in, {output.mutable_view().data, output.type().bytes()});
  } else if (machine.kernels != nullptr && kind.run != nullptr) {
    Serial serial;
    Parallel& parallel = machine.parallel != nullptr ? *machine.parallel : serial;
    const auto scratch = allocate_aligned(kind.scratch(op.attributes(), in, parallel.workers()));
    kind.run(op.attributes(), in, output.mutable_view(), {*machine.kernels, parallel, scratch.get()});
  } else if (kind.reference != nullptr) {
    kind.reference(op.attributes(), in, output.mutable_view());
  } else {
    fail("{} cannot be interpreted", kind.name);
  }
  return output;
}

Value precompute(const Op& op, const std::vector<Value>& constants, const Machine& machine) {
  const auto operands = collect(constants, [](Value constant) { return constant ? constant.tensor() : Tensor(); });
  return constants.front().graph().add_constant(evaluate(op, operands, machine));
}

std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& inputs, const Machine& machine,
                              const Observer& observe) {
  if (inputs.size() != graph.inputs().size()) fail("the graph takes {}", counted(graph.inputs().size(), "input"));
  std::vector<Tensor> values(graph.size());
  std::vector<int> reads(graph.size());
  const auto read = [&](NodeId id) {
    if (id == kNoNode) return Tensor();
    if (graph[id].role == Node::Role::kConstant) return graph[id].tensor();
    return ++reads[id] == graph.uses(id) ? std::exchange(values[id], {}) : values[id];
  };

  auto next_input = inputs.begin();
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.role == Node::Role::kConstant) continue;
    if (node.role == Node::Role::kOp) {
      stop_if_cancelled();
      values[id] = evaluate(node.op, collect(node.inputs, read), machine);
    } else {
      values[id] = node.role == Node::Role::kInput ? *next_input++ : zeros(node.type);
    }
    if (values[id].type() != node.type) {
      fail("{} is {}, not {}", describe(node), to_string(node.type), to_string(values[id].type()));
    }
    if (observe) observe(id, values[id]);
  }

  return collect(graph.outputs(), [&](const GraphOutput& output) { return read(output.node); });
}

}  // namespace hexport
