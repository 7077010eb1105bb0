#include "core/kernels/arm/int8_tile.h"

namespace hexport::arm {
namespace {

/// `usmmla`: two rows times two columns. It wants a column's eight depths side by side, where panels have them in two
/// lines; the tile is tall and narrow so that many rows share the cost of joining them.
struct MatrixStep {
  static constexpr int kRows = kMatrixRows;
  static constexpr bool kSignedRows = false;

  explicit MatrixStep(const Weights& weights) {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      const int32x4_t upper = vreinterpretq_s32_s8(weights.lines[0][half]);
      const int32x4_t lower = vreinterpretq_s32_s8(weights.lines[1][half]);
      columns_[2 * half] = vreinterpretq_s8_s32(vzip1q_s32(upper, lower));
      columns_[2 * half + 1] = vreinterpretq_s8_s32(vzip2q_s32(upper, lower));
    }
  }

  void add(PairSums& sums, const uint8_t* pair) const {
    const uint8x16_t rows = vld1q_u8(pair);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) sums.vectors[i] = vusmmlaq_s32(sums.vectors[i], rows, columns_[i]);
  }

  /// Each vector has two columns of the first row, and then those of the second.
  static PairSums in_rows(const PairSums& sums) {
    const auto [a, b, c, d] = sums.vectors;
    const auto first = [](int32x4_t p, int32x4_t q) { return __builtin_shufflevector(p, q, 0, 1, 4, 5); };
    const auto second = [](int32x4_t p, int32x4_t q) { return __builtin_shufflevector(p, q, 2, 3, 6, 7); };
    return {{first(a, b), first(c, d), second(a, b), second(c, d)}};
  }

 private:
  int8x16_t columns_[4];
};

}  // namespace

void multiply_by_matrices(const generic::Tiles& tiles, int64_t rows, int64_t columns, const float* totals) {
  multiply_strip<MatrixStep>(tiles, rows, columns, totals);
}

}  // namespace hexport::arm
