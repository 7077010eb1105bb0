#pragma once

// From Cortex-M4 on, one instruction widens every other byte of a word, and one adds two products of such halves.

#ifdef __ARM_FEATURE_SIMD32

#include "core/kernels/generic/tile.h"

namespace hexport::cortex_m {

// GCC would rotate in an instruction of its own.

[[gnu::always_inline]] inline uint32_t odd_codes(uint32_t word) {
  asm("uxtb16 %0, %0, ror #8" : "+r"(word));
  return word;
}

[[gnu::always_inline]] inline uint32_t odd_weights(uint32_t word) {
  asm("sxtb16 %0, %0, ror #8" : "+r"(word));
  return word;
}

[[gnu::always_inline]] inline uint32_t dot_word(uint32_t sum, uint32_t codes, uint32_t weights) {
  sum = __builtin_arm_smlad(__builtin_arm_uxtb16(codes), __builtin_arm_sxtb16(weights), sum);
  return __builtin_arm_smlad(odd_codes(codes), odd_weights(weights), sum);
}

/// Sets the sums of one row, for at least so many columns.
void sum_row_by_halves(const generic::Tiles& tiles, int64_t columns, const float* totals);

}  // namespace hexport::cortex_m

#endif
