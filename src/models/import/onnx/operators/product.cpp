#include "core/ops/product.h"

#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

Value import_mat_mul(Operation& op) {
  const Value a = op.input(0, 1), b = op.input(1, 1);
  if (b.rank() == 2 && op.constants.quantized(b) != nullptr) return linear(a, op.weights(1, {1, 0}));

  // A vector is a row on the left and a column on the right, and that axis is then dropped.
  const Value left = a.rank() == 1 ? along(a, 1, 2) : a, right = b.rank() == 1 ? along(b, 0, 2) : b;
  const Value product = add_op(MatMul{}, {left, right});
  Shape shape = product.shape();
  if (a.rank() == 1) shape = without(shape, shape.rank() - 2);
  if (b.rank() == 1) shape = without(shape, shape.rank() - 1);
  return reshape(product, shape);
}

Value import_gemm(Operation& op) {
  const Value a = op.flag("transA") ? swap_axes(op.input(0, 2, 2), 0, 1) : op.input(0, 2, 2);
  const Value b = op.input(1, 2, 2);
  const bool transposed = op.flag("transB");
  const float alpha = op.real("alpha", 1), beta = op.real("beta", 1);
  const Value addend = op.optional(2) && beta != 0 ? op.input(2) * beta : Value();
  if (!b.is_constant()) return affine(add_op(MatMul{transposed}, {a, b}) * alpha, {}, addend);

  const Value weights = op.weights(1, transposed ? Dims{0, 1} : Dims{1, 0});
  const int64_t out = weights.shape()[0];
  const bool is_bias = addend && alpha == 1 && op.input(2).is_constant() &&
                       (addend.shape() == Shape{out} || addend.shape() == Shape{1, out});
  return is_bias ? linear(a, weights, reshape(addend, {out})) : affine(linear(a, weights) * alpha, {}, addend);
}

}  // namespace

const Operators kProductOperators = {
    {"Gemm", import_gemm},
    {"MatMul", import_mat_mul},
};

}  // namespace hexport::onnx
