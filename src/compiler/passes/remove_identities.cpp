#include "compiler/ir/build.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rules.h"
#include "core/ops/cast.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"
#include "core/ops/resize.h"

namespace hexport {
namespace {

Value without_neutral_operand(Value root, Binary::Function function) {
  using enum Binary::Function;
  const bool sums = function == kAdd || function == kSubtract;
  if (!sums && function != kMultiply && function != kDivide && function != kPower) return {};
  const float neutral = sums ? 0 : 1;
  if (is_filled_with(root.input(1), neutral)) return root.input(0);
  return (function == kAdd || function == kMultiply) && is_filled_with(root.input(0), neutral) ? root.input(1)
                                                                                               : Value();
}

bool keeps_pixels(const Resize::Axis& axis) { return axis.origin == 0 && axis.step == 1; }

/// The input that the op passes on unchanged, provided that the two have the same type.
Value passed_on(Value root) {
  const Value x = root.input(0);
  if (root.is<Cast>() || root.is<Broadcast>() || root.is<Pad>() || root.is<Reduce>() || root.is<Concat>()) return x;
  if (const auto slice = root.as<Slice>(); slice && slice->step == 1) return x;
  if (const auto resize = root.as<Resize>(); resize && keeps_pixels(resize->height) && keeps_pixels(resize->width)) {
    return x;
  }
  if (const auto binary = root.as<Binary>()) return without_neutral_operand(root, binary->function);
  if (root.is<Select>() && is_filled_with(x, 1)) return root.input(1);
  if (root.is<Select>() && is_filled_with(x, 0)) return root.input(2);
  return {};
}

}  // namespace

Value remove_identities(Value root) {
  const Value same = passed_on(root);
  return same && same.type() == root.type() ? same : Value();
}

}  // namespace hexport
