#pragma once

// Dense algebra on the machine's own kernels, which for a layer of thousands of inputs are many times as fast as
// Eigen's portable ones.

#include <Eigen/Core>

#include "compiler/ir/interpreter.h"

namespace hexport::algebra {

using Matrix = Eigen::Ref<Eigen::MatrixXf>;
using ConstMatrix = Eigen::Ref<const Eigen::MatrixXf>;

/// Eigen goes by columns, so it sees the transpose of a tensor's last two axes.
inline Eigen::Map<const Eigen::MatrixXf> transpose_of(const Tensor& rows) {
  return {rows.values().data(), rows.shape()[-1], rows.shape().rows()};
}
inline Eigen::Map<Eigen::MatrixXf> writable_transpose_of(Tensor& rows) {
  return {rows.writable().data(), rows.shape()[-1], rows.shape().rows()};
}

/// sum += a b.
void add_product(Matrix sum, const ConstMatrix& a, const ConstMatrix& b, const Machine& machine);

/// sum += sign a a', in the lower triangle. The rest of `sum` may change too.
void add_square(Matrix sum, const ConstMatrix& a, float sign, const Machine& machine);

/// Puts Cholesky's L in the lower triangle. Returns whether the matrix was positive definite.
bool factor(Matrix matrix, const Machine& machine);

/// x becomes x (L L')^-1.
void divide(Matrix x, const ConstMatrix& lower, const Machine& machine);

}  // namespace hexport::algebra
