#include "core/kernels/cortex_m/dsp.h"

#ifdef __ARM_FEATURE_SIMD32

namespace hexport::cortex_m {
namespace {

/// With the codes, their weights and the pointers, this many sums fill the registers.
constexpr size_t kColumnsAtOnce = 4;

/// One word of a row, widened once for all the columns.
struct Term {
  uint32_t even, odd;
  uint32_t line;  ///< Where its weights lie in a panel.
};

/// Adds one term or more to the i32 sums of kColumnsAtOnce columns. One instruction can load a term, and one its
/// weights, only into registers that are in order, which GCC does not arrange. The loop takes eight, and is entered
/// part way.
[[gnu::naked, gnu::noinline]] void add_terms(const Term* /*terms*/, size_t /*count*/, const std::byte* /*columns*/,
                                             void* /*sums*/) {
  asm(R"(
    .macro add_column sum, weights
      sxtb16 r3, \weights
      sxtb16 \weights, \weights, ror #8
      smlad \sum, r8, r3, \sum
      smlad \sum, r9, \weights, \sum
    .endm
      push {r3-r11, lr}
      ldm r3, {r4-r7}
      rsb r8, r1, #0
      and r8, #7
      ldr r9, 3f
      adr.w r10, 1f + 1
      mla r10, r8, r9, r10
      add r1, r1, r1, lsl #1
      add r1, r0, r1, lsl #2
      bx r10
    1:
    .rept 8
      ldm r0!, {r8-r10}
      add r10, r2
      ldm r10, {r10-r12, lr}
      add_column r4, r10
      add_column r5, r11
      add_column r6, r12
      add_column r7, lr
    .endr
    2:
      cmp r0, r1
      bne 1b
      pop {r3}
      stm r3, {r4-r7}
      pop {r4-r11, pc}
    .balign 4
    3:
      .word (2b - 1b) / 8
    .purgem add_column
  )");
}

[[gnu::always_inline]] inline void to_float(float& sum) { asm("vcvt.f32.s32 %0, %0" : "+t"(sum)); }

/// Of the words from `first` up to `end`, which are even in number, those that are not zeros.
[[gnu::noinline]] size_t find_terms(const std::byte* row, size_t first, size_t end, Term* terms) {
  Term* next = terms;
  row += first * sizeof(uint32_t);
  for (uint32_t line = first * kLineBytes; line != end * static_cast<size_t>(kLineBytes);) {
#pragma GCC unroll 2
    for (int word = 0; word < 2; ++word, line += kLineBytes, row += sizeof(uint32_t)) {
      uint32_t codes;
      __builtin_memcpy(&codes, row, sizeof codes);
      if (codes != 0) *next++ = {__builtin_arm_uxtb16(codes), odd_codes(codes), line};
    }
  }
  return next - terms;
}

}  // namespace

/// Widening the weights alone takes as long as multiplying them, so the one way to be much faster is to do less: words
/// of zeros, as in a dark background or after a ReLU, are passed over.
void sum_row_by_halves(const generic::Tiles& tiles, int64_t columns, const float* /*totals*/) {
  constexpr size_t kMostTerms = 128, kPanel = kPanelColumns;
  const auto count = static_cast<size_t>(columns), words = static_cast<size_t>(tiles.words);
  size_t first = 0;
  do {
    const size_t end = words - first < kMostTerms ? words : first + kMostTerms;
    Term terms[kMostTerms];
    const size_t found = find_terms(tiles.left, first, end, terms);
    const std::byte* weights = tiles.panels;
    float* sums = tiles.sums;  // Until the last terms they hold integers.
    for (size_t column = kColumnsAtOnce; column < count + kColumnsAtOnce; column += kColumnsAtOnce) {
      if (first == 0) sums[0] = sums[1] = sums[2] = sums[3] = 0;
      if (found > 0) add_terms(terms, found, weights, sums);
      if (end == words) to_float(sums[0]), to_float(sums[1]), to_float(sums[2]), to_float(sums[3]);
      weights += kColumnsAtOnce * sizeof(uint32_t);
      sums += kColumnsAtOnce;
      if (column % kPanel == 0) weights += tiles.panel_stride - kLineBytes, sums += tiles.sums_stride - kPanelColumns;
    }
    first = end;
  } while (first < words);
}

}  // namespace hexport::cortex_m

#endif
