#include "compiler/ir/interpreter.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rules.h"
#include "core/ops/layout.h"

namespace hexport {
namespace {

/// Room for RoPE's tables at 32,768 tokens. What grows by more is cheaper to compute than to keep in the bundle.
constexpr int64_t kMaxGrowth = int64_t{1} << 22;

/// Codes can be rearranged, as long as each stays with its scale.
Value rearrange_codes(Value root) {
  const Node& constant = root.input(0).node();
  const std::optional<Transpose> transposed = root.as<Transpose>();
  if (!transposed && !root.is<Reshape>()) return {};
  if (constant.encoding.per_channel()) {
    if (transposed ? transposed->order[0] != 0 : root.shape()[0] != constant.type.shape[0]) return {};
  }
  return root.graph().add_constant(evaluate(root.op(), {constant.stored}), constant.encoding);
}

}  // namespace

Value fold_constants(Value root) {
  if (root.op().kind().reference == nullptr) return {};
  const std::vector<Value> inputs = root.inputs();
  if (inputs[0].is_constant() && inputs[0].node().encoding) return rearrange_codes(root);
  int64_t growth = root.type().count();
  for (const Value input : inputs) {
    if (!input) continue;
    if (!is_plain_constant(input)) return {};
    growth -= input.type().count();
  }
  return growth <= kMaxGrowth ? compute(root.op(), inputs) : Value();
}

}  // namespace hexport
