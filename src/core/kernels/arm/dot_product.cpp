#include "core/kernels/arm/int8_tile.h"
#include "core/kernels/arm/neon_vectors.h"
#include "core/kernels/generic/depthwise_bytes.h"
#include "core/kernels/generic/row_product.h"

namespace hexport::arm {
namespace {

/// `sdot` by element: one word of the rows meets the same depths of four columns.
struct DotStep {
  static constexpr int kRows = kDotRows;
  static constexpr bool kSignedRows = true;

  explicit DotStep(const Weights& weights) : weights_(weights) {}

  void add(PairSums& sums, const uint8_t* pair) const {
    const int8x16_t words = generic::load<DotStep, int8x16_t>(pair);
    add_word<0, 0>(sums, words);
    add_word<1, 0>(sums, words);
    add_word<0, 1>(sums, words);
    add_word<1, 1>(sums, words);
  }

  static PairSums in_rows(const PairSums& sums) { return sums; }

 private:
  template <int Row, int Line>
  void add_word(PairSums& sums, int8x16_t words) const {
    int32x4_t* row = sums.vectors + 2 * Row;
    row[0] = vdotq_laneq_s32(row[0], weights_.lines[Line][0], words, Row * kTurnWords + Line);
    row[1] = vdotq_laneq_s32(row[1], weights_.lines[Line][1], words, Row * kTurnWords + Line);
  }

  Weights weights_;
};

struct DotSimd : NeonVectors<DotSimd> {
  static constexpr int kDotWords = 1;
  static constexpr bool kSignedRows = true;

  static I dot(I sum, const I* left, const I* right) {
    return vreinterpretq_u32_s32(
        vdotq_s32(vreinterpretq_s32_u32(sum), vreinterpretq_s8_u32(*left), vreinterpretq_s8_u32(*right)));
  }
  static I dot_word(I sum, I left, I right) { return dot(sum, &left, &right); }
};

}  // namespace

void multiply_int8_row_by_dots(const Product& product) { generic::multiply_row<DotSimd, generic::Int8Stream>(product); }
void multiply_int4_row_by_dots(const Product& product) { generic::multiply_row<DotSimd, generic::Int4Stream>(product); }

void sum_depthwise_by_dots(const DepthwiseWords& words, const SumsTaker& taker) {
  generic::sum_depthwise<DotSimd>(words, taker);
}

void multiply_by_dots(const generic::Tiles& tiles, int64_t rows, int64_t columns, const float* totals) {
  multiply_strip<DotStep>(tiles, rows, columns, totals);
}

}  // namespace hexport::arm
