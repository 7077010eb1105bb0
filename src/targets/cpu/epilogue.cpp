#include "targets/cpu/epilogue.h"

#include "graph/build.h"
#include "steps/elementwise.h"
#include "steps/packed.h"

namespace hexport::cpu {
namespace {

using namespace packed_input;

/// Whether `x` is a packed step whose result only one op reads, and which has room after its activation.
bool can_extend(Value x) { return (x.is<PackedLinear>() || x.is<PackedConv>()) && x.uses() == 1 && !x.input(kGate); }

bool is_activated(Value step) {
  const Activation activation =
      step.is<PackedLinear>() ? step.as<PackedLinear>()->activation : step.as<PackedConv>()->activation;
  return activation.function != Activation::Function::kNone;
}

}  // namespace

Value fuse_activation(Value root) {
  if (!root.is<Unary>() && !root.is<Clip>()) return {};
  const Value step = root.input(0);
  const std::optional<Activation> activation =
      root.is<Clip>() ? activation_of(*root.as<Clip>()) : activation_of(root.as<Unary>()->function);
  if (!activation || !can_extend(step) || is_activated(step)) return {};
  const auto activated = [&](auto op) {
    op.activation = *activation;
    return add_op(op, step.inputs());
  };
  return step.is<PackedLinear>() ? activated(*step.as<PackedLinear>()) : activated(*step.as<PackedConv>());
}

Value fuse_operand(Value root) {
  const bool adds = is(root, Binary::Function::kAdd);
  if (!adds && !is(root, Binary::Function::kMultiply)) return {};
  for (const size_t side : {0, 1}) {
    const Value step = root.input(side), other = root.input(1 - side);
    if (!can_extend(step) || other.type() != step.type()) continue;
    if (adds && (is_activated(step) || step.input(kResidual))) continue;
    std::vector<Value> inputs = step.inputs();
    inputs.resize(kCount);
    inputs[adds ? kResidual : kGate] = other;
    return add_op(step.op(), inputs);
  }
  return {};
}

}  // namespace hexport::cpu
