#include "core/kernels/cortex_m/helium.h"

#ifdef __ARM_FEATURE_MVE

#include <arm_mve.h>

#include "core/kernels/generic/depthwise_bytes.h"

namespace hexport::cortex_m {
namespace {

constexpr int kVectorBytes = 16, kGatheredColumns = 4;
constexpr uint8_t kSignBit = 0x80;  // There is no product of u8 and i8, so each code is taken less this.

/// As much of an instruction set as depthwise sums need.
struct Simd {
  using F = float32x4_t;
  using I = uint32x4_t;
  static constexpr int kLanes = 4;
  static constexpr bool kSignedRows = true;

  static F to_float(I value) { return vcvtq_f32_s32(reinterpret_cast<int32x4_t>(value)); }
  static F load_part(const float* from, int64_t count) { return vldrwq_z_f32(from, vctp32q(count)); }

  static I dot_word(I sum, I left, I right) {
    const auto codes = reinterpret_cast<int8x16_t>(left), weights = reinterpret_cast<int8x16_t>(right);
    const int16x8_t pairs = vmullbq_int_s8(codes, weights) + vmulltq_int_s8(codes, weights);
    return sum + reinterpret_cast<I>(vmovlbq_s16(pairs) + vmovltq_s16(pairs));
  }
};

/// A gather takes a column's words from four lines, and one instruction then adds all sixteen products.
[[gnu::noinline]] void sum_gathered(const uint8_t* left, int depth, const int32_t* line, int32_t* totals) {
  const uint32x4_t lines = vidupq_n_u32(0, 1) * static_cast<uint32_t>(kLineBytes);
  int32_t sums[kGatheredColumns] = {};
  const auto add = [&](uint8x16_t codes, const auto& weights_at) __attribute__((always_inline)) {
    const auto signed_codes = reinterpret_cast<int8x16_t>(codes ^ vdupq_n_u8(kSignBit));
#pragma GCC unroll 4
    for (int i = 0; i < kGatheredColumns; ++i)
      sums[i] = vmladavaq_s8(sums[i], signed_codes, reinterpret_cast<int8x16_t>(weights_at(line + i)));
  };
  for (; depth >= kVectorBytes; depth -= kVectorBytes, left += kVectorBytes, line += Simd::kLanes * kPanelColumns)
    add(vldrbq_u8(left), [&](const int32_t* words) { return vldrwq_gather_offset_s32(words, lines); });
  if (depth > 0) {
    const mve_pred16_t rest = vctp8q(depth);
    add(vldrbq_z_u8(left, rest), [&](const int32_t* words) { return vldrwq_gather_offset_z_s32(words, lines, rest); });
  }
#pragma GCC unroll 4
  for (const int32_t sum : sums) *totals++ = sum;
}

}  // namespace

void sum_row_by_helium(const generic::Tiles& tiles, int64_t columns, const float* totals) {
  for (size_t column = 0; column < static_cast<size_t>(columns); column += kGatheredColumns) {
    const size_t panel = column / kPanelColumns, within = column % kPanelColumns;
    int32_t sums[kGatheredColumns];
    sum_gathered(reinterpret_cast<const uint8_t*>(tiles.left), static_cast<int>(tiles.words * kWordBytes),
                 reinterpret_cast<const int32_t*>(tiles.panels + panel * tiles.panel_stride) + within, sums);
    const float32x4_t own = vldrwq_z_f32(totals + column, vctp32q(static_cast<size_t>(columns) - column));
    const int32x4_t whole = vldrwq_s32(sums) + vcvtq_s32_f32(own) * int32_t{kSignBit};
    vstrwq_f32(tiles.sums + panel * tiles.sums_stride + within, vcvtq_f32_s32(whole));
  }
}

/// Each row's codes are scattered to their byte of the words.
void stack_rows_by_helium(const std::byte* const* rows, int64_t count, std::byte* words) {
  const uint8x16_t places = vidupq_n_u8(0, kWordBytes), sign = vdupq_n_u8(kSignBit);
  for (int row = 0; row < kWordBytes; ++row) {
    const auto* from = reinterpret_cast<const uint8_t*>(rows[row]);
    auto* to = reinterpret_cast<uint8_t*>(words) + row;
    for (auto left = static_cast<int>(count); left > 0; left -= kVectorBytes) {
      const mve_pred16_t some = vctp8q(left);
      vstrbq_scatter_offset_p_u8(to, places, vldrbq_z_u8(from, some) ^ sign, some);
      from += kVectorBytes;
      to += kVectorBytes * kWordBytes;
    }
  }
}

void sum_depthwise_by_helium(const DepthwiseWords& words, const SumsTaker& taker) {
  generic::sum_depthwise<Simd>(words, taker);
}

}  // namespace hexport::cortex_m

#endif
