#include "compiler/quant/algebra.h"

#include <Eigen/Cholesky>

#include "core/steps/product.h"
#include "support/common/cancel.h"

namespace hexport::algebra {
namespace {

using Eigen::Index;

constexpr Index kSmall = 32;  // Triangles up to this size are left to Eigen, and larger ones are halved.

/// x becomes x L'^-1.
void divide_by_transpose(Matrix x, const ConstMatrix& lower, const Machine& machine) {
  const Index size = lower.rows(), half = size / 2, rest = size - half;
  if (size <= kSmall) return lower.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(x);
  divide_by_transpose(x.leftCols(half), lower.topLeftCorner(half, half), machine);
  add_product(x.rightCols(rest), x.leftCols(half), -lower.bottomLeftCorner(rest, half).transpose(), machine);
  divide_by_transpose(x.rightCols(rest), lower.bottomRightCorner(rest, rest), machine);
}

/// x becomes x L^-1.
void divide_by_lower(Matrix x, const ConstMatrix& lower, const Machine& machine) {
  const Index size = lower.rows(), half = size / 2, rest = size - half;
  if (size <= kSmall) return lower.triangularView<Eigen::Lower>().solveInPlace<Eigen::OnTheRight>(x);
  divide_by_lower(x.rightCols(rest), lower.bottomRightCorner(rest, rest), machine);
  add_product(x.leftCols(half), x.rightCols(rest), -lower.bottomLeftCorner(rest, half), machine);
  divide_by_lower(x.leftCols(half), lower.topLeftCorner(half, half), machine);
}

}  // namespace

/// The kernels go by rows, so to them this is sum' += b' a'.
void add_product(Matrix sum, const ConstMatrix& a, const ConstMatrix& b, const Machine& machine) {
  stop_if_cancelled();
  if (machine.kernels == nullptr || a.size() == 0 || b.size() == 0) return void(sum.noalias() += a * b);
  Serial serial;
  Parallel& parallel = machine.parallel != nullptr ? *machine.parallel : serial;
  const Index depth = a.cols();
  Tensor scratch({DType::kF32, {parallel.workers(), depth * kBlockColumns}});
  const Product whole{.words = depth,
                      .left = reinterpret_cast<const std::byte*>(b.data()),
                      .left_stride_bytes = b.outerStride() * kWordBytes,
                      .residual = sum.data(),
                      .out = sum.data(),
                      .out_stride = sum.outerStride()};
  const Regions regions = Regions::narrow(sum.cols(), sum.rows(), parallel.workers());
  parallel.run(regions.count(), [&](int64_t task, int worker) {
    pack_and_multiply(whole, {a.data(), a.rows(), depth, 1, a.outerStride()}, regions[task], *machine.kernels,
                      &scratch.writable()[worker * depth * kBlockColumns]);
  });
}

void add_square(Matrix sum, const ConstMatrix& a, float sign, const Machine& machine) {
  constexpr Index kPanel = 576;
  for (Index first = 0; first < a.rows(); first += kPanel) {
    const Index below = a.rows() - first, width = std::min(kPanel, below);
    add_product(sum.block(first, first, below, width), a.bottomRows(below),
                sign * a.middleRows(first, width).transpose(), machine);
  }
}

bool factor(Matrix matrix, const Machine& machine) {
  const Index size = matrix.rows(), half = size / 2, rest = size - half;
  if (size <= kSmall) return Eigen::LLT<Matrix>(matrix).info() == Eigen::Success && matrix.diagonal().allFinite();
  if (!factor(matrix.topLeftCorner(half, half), machine)) return false;
  divide_by_transpose(matrix.bottomLeftCorner(rest, half), matrix.topLeftCorner(half, half), machine);
  add_square(matrix.bottomRightCorner(rest, rest), matrix.bottomLeftCorner(rest, half), -1, machine);
  return factor(matrix.bottomRightCorner(rest, rest), machine);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is a view, which is written through.
void divide(Matrix x, const ConstMatrix& lower, const Machine& machine) {
  divide_by_transpose(x, lower, machine);
  divide_by_lower(x, lower, machine);
}

}  // namespace hexport::algebra
