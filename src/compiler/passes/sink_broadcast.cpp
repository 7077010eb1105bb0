#include "compiler/ir/build.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rules.h"
#include "core/ops/layout.h"

namespace hexport {

Value sink_broadcast(Value root) {
  if (!is_elementwise(root.op()) && !root.is<Broadcast>()) return {};
  std::vector<Value> inputs = root.inputs();
  if (std::ranges::none_of(inputs, &Value::is<Broadcast>)) return {};
  for (Value& input : inputs) {
    if (input.is<Broadcast>()) input = input.input(0);
  }
  const Value result = add_op(root.op(), inputs);
  return result.shape() == root.shape() ? result : add_op(Broadcast{root.shape()}, {result});
}

}  // namespace hexport
