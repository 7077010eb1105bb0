#include <cmath>

#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rules.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"

namespace hexport {
namespace {

/// These all read x, then weights whose first axis is the output's channel, then a bias.
bool is_foldable_layer(Value layer) {
  return (is_layer(layer.node()) || layer.is<Norm>() || layer.is<GroupNorm>()) && layer.uses() == 1;
}

/// Whether it is a constant with one value, or one for each entry of the last axis.
bool is_per_channel(Value operand) {
  return operand.is_constant() && (operand.rank() == 0 || operand.shape().rows() == 1);
}

/// An infinite weight or bias, as from a mask, would leave nothing of the others once they are quantized.
bool stays_finite(Value operand, bool divides) {
  const Tensor elements = operand.tensor();
  return std::ranges::all_of(elements.values(), [=](float x) { return std::isfinite(divides ? 1 / x : x); });
}

Value for_each_channel(Value layer, float number) {
  return layer.graph().add_constant(Tensor::filled({layer.shape()[-1]}, number));
}

Value scale_layer(Value layer, const Op& op, Value operand) {
  Value weights = layer.input(1), bias = layer.input(2);
  if (!is_plain_constant(operand) || !is_absent_or_plain(weights) || !is_absent_or_plain(bias)) return {};
  if (!weights) weights = for_each_channel(layer, 1);
  const Shape vector{operand.type().count()};
  weights = compute(op, {weights, compute(Reshape{vector + Shape::filled(weights.rank() - 1, 1)}, {operand})});
  if (bias) bias = compute(op, {bias, compute(Reshape{vector}, {operand})});
  return add_op(layer.op(), {layer.input(0), weights, bias});
}

Value shift_layer(Value layer, const Binary& op, Value operand) {
  Value bias = layer.input(2);
  if (!bias && op.function == Binary::Function::kAdd && operand.shape() == Shape{layer.shape()[-1]}) {
    bias = operand;
  } else if (is_plain_constant(operand) && is_absent_or_plain(bias)) {
    bias = compute(op, {bias ? bias : for_each_channel(layer, 0), compute(Reshape{{-1}}, {operand})});
  } else {
    return {};
  }
  return add_op(layer.op(), {layer.input(0), layer.input(1), bias});
}

}  // namespace

Value fold_into_weights(Value root) {
  using enum Binary::Function;
  const std::optional<Binary> op = root.as<Binary>();
  if (!op || root.node().on_host) return {};
  const bool scales = op->function == kMultiply || op->function == kDivide;
  if (!scales && op->function != kAdd && op->function != kSubtract) return {};
  const bool commutes = op->function == kMultiply || op->function == kAdd;
  const int side = commutes && !is_foldable_layer(root.input(0)) ? 1 : 0;
  const Value layer = root.input(side), operand = root.input(1 - side);
  if (!is_foldable_layer(layer) || !is_per_channel(operand) || layer.type() != root.type()) return {};
  if (!stays_finite(operand, op->function == kDivide)) return {};

  root.graph().set_scope(layer.node().name);
  return scales ? scale_layer(layer, *op, operand) : shift_layer(layer, *op, operand);
}

}  // namespace hexport
