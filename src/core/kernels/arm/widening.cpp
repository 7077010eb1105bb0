#include "core/kernels/arm/int8_tile.h"
#include "core/kernels/arm/neon_vectors.h"

namespace hexport::arm {
namespace {

/// For cores with no dot product. The weights keep to kMaxGroupTotal, so four products are exact in 16 bits, and only a
/// sixth of the instructions widen further. Cortex-A72 multiplies in one pipe, and does the rest in the other.
struct WideningStep {
  static constexpr int kRows = kWideningRows;
  static constexpr bool kSignedRows = true;

  explicit WideningStep(const Weights& weights) : weights_(weights) {}

  void add(PairSums& sums, const uint8_t* pair) const {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const uint8_t* row = pair + i / 2 * kInt8DepthMultiple;
      const int8x16_t first = repeat(row), second = repeat(row + kWordBytes);
      const int8x16_t upper = weights_.lines[0][i % 2], lower = weights_.lines[1][i % 2];
      sums.vectors[i] = add_widened<WideningStep>(sums.vectors[i], first, second, upper, lower);
    }
  }

  static PairSums in_rows(const PairSums& sums) { return sums; }

 private:
  static int8x16_t repeat(const uint8_t* word) {
    return vreinterpretq_s8_s32(vdupq_n_s32(generic::load<WideningStep, int32_t>(word)));
  }

  Weights weights_;
};

}  // namespace

void multiply_by_widening(const generic::Tiles& tiles, int64_t rows, int64_t columns, const float* totals) {
  multiply_strip<WideningStep>(tiles, rows, columns, totals);
}

}  // namespace hexport::arm
