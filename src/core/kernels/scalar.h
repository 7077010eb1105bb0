#pragma once

// The kernels for any CPU, as a constant: code that takes some of them at compile time links no others.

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

#ifdef __ARM_FEATURE_SIMD32
  static constexpr int kDotWords = 2;  // The sums do not fit the registers, and this halves their loads and stores.

  /// From Cortex-M4 on, one instruction widens every other byte of a word, and one adds two products of such halves.
  static I dot(I sum, const I* left, const I* right) {
#pragma GCC unroll 2
    for (int word = 0; word < kDotWords; ++word) {
      I odd_weights;  // GCC would rotate in an instruction of its own.
      asm("sxtb16 %0, %1, ror #8" : "=r"(odd_weights) : "r"(right[word]));
      sum = __builtin_arm_smlad(__builtin_arm_uxtb16(left[word]), __builtin_arm_sxtb16(right[word]), sum);
      sum = __builtin_arm_smlad(__builtin_arm_uxtb16(left[word] >> 8), odd_weights, sum);
    }
    return sum;
  }
#else
  static constexpr int kDotWords = 1;

  static I dot(I sum, const I* left, const I* right) {
#pragma GCC unroll 4
    for (int shift = 0; shift < 32; shift += 8) {
      sum += static_cast<uint8_t>(*left >> shift) * static_cast<int8_t>(*right >> shift);
    }
    return sum;
  }
#endif
};

/// A tile is one row anyway, and the loop for one row needs few registers: it loads each weight where it uses it.
struct Int8Rows : generic::Int8Words<Simd> {
  static void multiply_strip(const generic::Tiles& tiles, int64_t /*rows*/, int64_t columns, const float* totals) {
    generic::sum_row<Simd, generic::Int8Stream>(tiles, columns, totals);
  }
};

inline constexpr Kernels kKernels = generic::table<Simd, Int8Rows>(Isa::kScalar);

}  // namespace hexport::portable
