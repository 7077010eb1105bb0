#pragma once

// The kernels for any CPU, as a constant: code that takes some of them at compile time links no others.

#include "core/kernels/cortex_m/dsp.h"
#include "core/kernels/cortex_m/helium.h"
#include "core/kernels/generic/table.h"

namespace hexport::portable {

struct Simd {
  using F = float;
  using I = uint32_t;
  static constexpr int kLanes = 1;
  static constexpr generic::TileSize kFloatTile{1, 1};  // A line is already 16 sums.
  static constexpr generic::TileSize kInt8Tile{1, 1};

  static F fma(F a, F b, F c) { return __builtin_fmaf(a, b, c); }
  static F to_float(I value) { return static_cast<F>(static_cast<int32_t>(value)); }
  static F load_part(const float* from, int64_t /*count*/) { return *from; }
  static void store_part(float* to, F value, int64_t /*count*/) { *to = value; }
  static I load_bytes(const std::byte* from) { return static_cast<I>(*from); }
  static void store_low_bytes(std::byte* to, I value) { *to = static_cast<std::byte>(value); }

#if defined(__ARM_FEATURE_SAT) && defined(__ARM_FP)
  /// The FPU rounds to the nearest integer and saturates, and makes 0 of NaN.
  static void store_codes(std::byte* to, F value) {
    asm("vcvtr.s32.f32 %0, %0" : "+t"(value));
    *to = static_cast<std::byte>(__builtin_arm_usat(__builtin_bit_cast(int32_t, value), 8));
  }
#endif

  static constexpr int kDotWords = 1;
  static I dot(I sum, const I* left, const I* right) { return dot_word(sum, *left, *right); }

  static I dot_word(I sum, I left, I right) {
#ifdef __ARM_FEATURE_SIMD32
    return cortex_m::dot_word(sum, left, right);
#else
#pragma GCC unroll 4
    for (int shift = 0; shift < 32; shift += 8) {
      sum += static_cast<uint8_t>(left >> shift) * static_cast<int8_t>(right >> shift);
    }
    return sum;
#endif
  }
};

/// A tile is one row anyway, and the loop for one row needs few registers: it loads each weight where it uses it.
struct Int8Rows : generic::Int8Words<Simd> {
  static void multiply_strip(const generic::Tiles& tiles, int64_t /*rows*/, int64_t columns, const float* totals) {
#ifdef __ARM_FEATURE_MVE
    cortex_m::sum_row_by_helium(tiles, columns, totals);
#elif defined(__ARM_FEATURE_SIMD32)
    cortex_m::sum_row_by_halves(tiles, columns, totals);
#else
    generic::sum_row<Simd, generic::Int8Stream>(tiles, columns, totals);
#endif
  }
};

inline constexpr Kernels kKernels = [] {
  Kernels table = generic::table<Simd, Int8Rows>(Isa::kScalar);
  table.multiply_int8_row = table.multiply_int8;
#ifdef __ARM_FEATURE_MVE
  table.stack_rows = cortex_m::stack_rows_by_helium;
  table.sum_depthwise = cortex_m::sum_depthwise_by_helium;
#endif
  return table;
}();

}  // namespace hexport::portable
