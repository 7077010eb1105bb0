#include <cmath>

#include "compiler/ir/build.h"
#include "compiler/passes/axis_order.h"
#include "compiler/passes/rules.h"
#include "core/ops/conv.h"
#include "core/ops/layout.h"
#include "core/ops/pool.h"

namespace hexport {
namespace {

/// `neutral` is what the op's own padding amounts to.
template <class Sliding>
Value fold_into(Sliding op, Value root, float neutral) {
  // A model's input is padded before it is turned channel-last.
  const std::optional<Transpose> turn = root.input(0).as<Transpose>();
  const Value padded = turn ? root.input(0).input(0) : root.input(0);
  const std::optional<Pad> pad = padded.as<Pad>();
  if (!pad || pad->value != neutral) return {};
  const Dims order = turn ? turn->order : Dims::iota(4);
  const Dims before = permuted(pad->before, order), after = permuted(pad->after, order);
  if (before[0] + after[0] + before[3] + after[3] != 0) return {};

  for (int axis = 0; axis < 2; ++axis) {
    op.window.pads_before[axis] += before[axis + 1];
    op.window.pads_after[axis] += after[axis + 1];
  }
  std::vector<Value> inputs = root.inputs();
  inputs[0] = transpose(padded.input(0), order);
  return add_op(op, inputs);
}

}  // namespace

Value fold_padding(Value root) {
  if (const auto conv = root.as<Conv>()) return fold_into(*conv, root, 0);
  const std::optional<Pool> pool = root.as<Pool>();
  return pool && pool->function == Pool::Function::kMax ? fold_into(*pool, root, -INFINITY) : Value();
}

}  // namespace hexport
