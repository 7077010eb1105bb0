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

/// Adds one term or more to the sums of kColumnsAtOnce columns. One instruction can load a term, and one its weights,
/// only into registers that are in order, which GCC does not arrange. The loop takes eight, and is entered part way.
[[gnu::naked, gnu::noinline]] void add_terms(const Term* /*terms*/, size_t /*count*/, const std::byte* /*columns*/,
                                             int32_t* /*sums*/) {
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
      movw r9, #(2f - 1f) / 8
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
    .purgem add_column
  )");
}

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
  const auto panel_stride = static_cast<size_t>(tiles.panel_stride);
  const std::byte* panels = tiles.panels;
  int32_t sums[kBlockColumns];
  __builtin_memset(sums, 0, (count + kColumnsAtOnce - 1) / kColumnsAtOnce * kColumnsAtOnce * sizeof(int32_t));
  for (size_t first = 0; first < words; first += kMostTerms) {
    Term terms[kMostTerms];
    const size_t found = find_terms(tiles.left, first, words - first < kMostTerms ? words : first + kMostTerms, terms);
    for (size_t column = 0; column < count && found > 0; column += kColumnsAtOnce)
      add_terms(terms, found, panels + column / kPanel * panel_stride + column % kPanel * sizeof(uint32_t),
                sums + column);
  }
  float* panel = tiles.sums;
  for (size_t first = 0; first < count; first += kPanel, panel += tiles.sums_stride) {
    for (size_t column = 0; column < kPanel && first + column < count; ++column)
      panel[column] = static_cast<float>(sums[first + column]);
  }
}

}  // namespace hexport::cortex_m

#endif
