#include "graph/interpreter.h"
#include "passes/rules.h"

namespace hexport {

Value fold_constants(Value root) {
  const std::vector<Value> inputs = root.inputs();
  if (root.op().kind().reference == nullptr) return {};
  if (!std::ranges::all_of(inputs, [](Value input) { return !input || input.is_constant(); })) return {};
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const Value input : inputs) tensors.push_back(input ? input.tensor() : Tensor());
  return root.graph().add_constant(evaluate(root.op(), tensors));
}

}  // namespace hexport
