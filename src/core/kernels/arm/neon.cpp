#include "core/kernels/arm/neon_vectors.h"
#include "core/kernels/arm/strips.h"
#include "core/kernels/generic/table.h"
#include "core/kernels/tables.h"

namespace hexport::arm {
namespace {

struct Simd : NeonVectors<Simd> {
  static constexpr int kDotWords = 2;
  static constexpr bool kSignedRows = true;

  /// Four products are exact in 16 bits, because the weights keep to kMaxGroupTotal.
  static I dot(I sum, const I* left, const I* right) {
    const int8x16_t first = vreinterpretq_s8_u32(left[0]), second = vreinterpretq_s8_u32(left[1]);
    const int8x16_t upper = vreinterpretq_s8_u32(right[0]), lower = vreinterpretq_s8_u32(right[1]);
    return vreinterpretq_u32_s32(add_widened<Simd>(vreinterpretq_s32_u32(sum), first, second, upper, lower));
  }
  static I dot_word(I sum, I left, I right) {
    const int8x16_t codes = vreinterpretq_s8_u32(left), weights = vreinterpretq_s8_u32(right);
    const int16x8_t pairs =
        vpaddq_s16(vmull_s8(vget_low_s8(codes), vget_low_s8(weights)), vmull_high_s8(codes, weights));
    return vreinterpretq_u32_s32(vpadalq_s16(vreinterpretq_s32_u32(sum), pairs));
  }
};

template <MultiplyStrip* Multiply, int Rows>
struct StripWords {
  static consteval int at_once() { return kTurnWords; }
  static consteval generic::TileSize tile() { return {Rows, 1}; }
  static void multiply_strip(const generic::Tiles& tiles, int64_t rows, int64_t columns, const float* totals) {
    Multiply(tiles, rows, columns, totals);
  }
};

/// Cores with matrix instructions have the dot product too, which is all that one row or one channel can use.
consteval Kernels with_dots(Kernels table) {
  table.multiply_int8_row = multiply_int8_row_by_dots;
  table.multiply_int4_row = multiply_int4_row_by_dots;
  table.sum_depthwise = sum_depthwise_by_dots;
  return table;
}

}  // namespace

const Kernels& neon_kernels() {
  static constexpr Kernels kTable = generic::table<Simd, StripWords<multiply_by_widening, kWideningRows>>(Isa::kNeon);
  return kTable;
}

const Kernels& dot_product_kernels() {
  static constexpr Kernels kTable =
      with_dots(generic::table<Simd, StripWords<multiply_by_dots, kDotRows>>(Isa::kDotProduct));
  return kTable;
}

const Kernels& i8mm_kernels() {
  static constexpr Kernels kTable =
      with_dots(generic::table<Simd, StripWords<multiply_by_matrices, kMatrixRows>>(Isa::kI8mm));
  return kTable;
}

}  // namespace hexport::arm
