#include "graph/build.h"
#include "ops/conv.h"
#include "ops/product.h"
#include "passes/rules.h"

namespace hexport {
namespace {

bool is_foldable_layer(Value layer) {
  return (layer.is<Linear>() || layer.is<Conv>()) && layer.uses() == 1 && layer.input(1).is_constant();
}

/// Whether it is a constant with one value, or one for each entry of the last axis.
bool is_per_channel(Value operand) {
  return operand.is_constant() && (operand.rank() == 0 || operand.shape().rows() == 1);
}

}  // namespace

Value fold_into_weights(Value root) {
  const bool scales = is(root, Binary::Function::kMultiply);
  if (!scales && !is(root, Binary::Function::kAdd)) return {};
  const int side = is_foldable_layer(root.input(0)) ? 0 : 1;
  const Value layer = root.input(side), operand = root.input(1 - side);
  if (!is_foldable_layer(layer) || !is_per_channel(operand) || layer.type() != root.type()) return {};

  root.graph().set_scope(layer.node().name);
  Value weights = layer.input(1), bias = layer.input(2);
  const Value vector = reshape(operand, {operand.type().count()});
  if (scales) {
    weights = weights * reshape(vector, vector.shape() + Shape::filled(weights.rank() - 1, 1));
    if (bias) bias = bias * vector;
  } else {
    bias = (bias ? bias : root.graph().add_constant(Tensor::filled({weights.shape()[0]}, 0))) + vector;
  }
  return add_op(layer.op(), {layer.input(0), weights, bias});
}

}  // namespace hexport
