#pragma once

// Arm's int8 product, written once over a type `Step` that multiplies two rows by eight columns, eight deep:
//
//   kRows                       the most rows whose sums fit the registers
//   kSignedRows                 whether it needs each code less 128, having no product of u8 and i8
//   Step(weights)               takes the columns, as they lie in two lines of a panel
//   add(sums, pair)             `pair` points at eight codes of one row and then eight of the next
//   in_rows(sums)               from its own order to that of PairSums
//
// As in kernels/generic, everything is a template of a type that is private to one source file.

#include <arm_neon.h>

#include "core/kernels/arm/strips.h"

namespace hexport::arm {

inline constexpr int kVectorBytes = 16, kLanes = 4, kTileColumns = 2 * kLanes;
inline constexpr int kSignBit = 0x80;

/// Rows are interleaved this many words at a time. With half a panel they then take 20 KiB of the first-level cache.
inline constexpr int64_t kSliceWords = 256;

/// The first row's two vectors of columns, and then the second's.
struct PairSums {
  int32x4_t vectors[4];
};

/// For each of two lines, two vectors of columns.
struct Weights {
  int8x16_t lines[kTurnWords][2];
};

/// Part of the depth of some rows. Between slices, the sums hold integers.
struct Slice {
  const uint8_t* pairs;
  const std::byte* lines;
  int64_t words;
  const float* start;    ///< The integers to add to,
  int64_t start_stride;  ///< and how far apart their rows are.
  float* sums;
  bool is_last;
  const std::byte* ahead;
  int64_t ahead_stride;
};

/// Lays out eight codes of every row for each turn. An odd row is paired with itself.
template <class Step, int Pairs>
void interleave(const std::byte* left, int64_t row_stride, int64_t rows, int64_t words, uint8_t* pairs) {
  const auto lay_out = [&](auto read) {
    const auto row = [&](int64_t index) {
      const uint8x16_t bytes = read(left + index * row_stride);
      return vreinterpretq_u64_u8(Step::kSignedRows ? bytes ^ kSignBit : bytes);
    };
#pragma GCC unroll 8
    for (int pair = 0; pair < Pairs; ++pair) {
      const uint64x2_t upper = row(2 * pair), lower = row(pair + 1 < Pairs ? 2 * pair + 1 : rows - 1);
      generic::store<Step>(pairs + pair * kVectorBytes, vzip1q_u64(upper, lower));
      generic::store<Step>(pairs + (Pairs + pair) * kVectorBytes, vzip2q_u64(upper, lower));
    }
  };
  static_assert(kSliceWords % kLanes == 0);
  for (; words >= kLanes; words -= kLanes, left += kVectorBytes, pairs += 2 * Pairs * kVectorBytes)
    lay_out([](const std::byte* codes) { return generic::load<Step, uint8x16_t>(codes); });
  if (words > 0)
    lay_out([](const std::byte* codes) { return vcombine_u8(generic::load<Step, uint8x8_t>(codes), uint8x8_t{}); });
}

template <class Step, int Pairs>
[[gnu::flatten, gnu::noinline]] void multiply_pairs(Slice& slice) {
  PairSums sums[Pairs];
#pragma GCC unroll 8
  for (PairSums& pair : sums) pair = {};

  const uint8_t* pairs = slice.pairs;
  const std::byte *lines = slice.lines, *ahead = slice.ahead;
  for (const std::byte* end = lines + slice.words * kLineBytes; lines != end; lines += kTurnWords * kLineBytes) {
    const auto read = [=](int offset) { return generic::load<Step, int8x16_t>(lines + offset); };
    const Step step({{{read(0), read(kVectorBytes)}, {read(kLineBytes), read(kLineBytes + kVectorBytes)}}});
#pragma GCC unroll 8
    for (int pair = 0; pair < Pairs; ++pair) step.add(sums[pair], pairs + pair * kVectorBytes);
    pairs += Pairs * kVectorBytes;
    __builtin_prefetch(ahead, 0, generic::kSecondLevel);
    ahead += slice.ahead_stride;
  }
  slice.ahead = ahead;

  const auto finish = [&sums, s = slice](auto result) {
#pragma GCC unroll 32
    for (int i = 0; i < 4 * Pairs; ++i) {
      const int row = i / 2, column = i % 2 * kLanes;
      const int32x4_t start = generic::load<Step, int32x4_t>(s.start + row * s.start_stride + column);
      generic::store<Step>(s.sums + row * kPanelColumns + column,
                           result(vaddq_s32(start, Step::in_rows(sums[i / 4]).vectors[i % 4])));
    }
  };
  if (slice.is_last) return finish([](int32x4_t sum) { return vcvtq_f32_s32(sum); });
  finish([](int32x4_t sum) { return sum; });
}

/// What the sums of each column start from: the part that signed rows leave out.
template <class Step>
void find_starts(const float* totals, int64_t columns, float* starts) {
  __builtin_memset(starts, 0, kBlockColumns * sizeof(float));
  if constexpr (Step::kSignedRows) {
    int64_t column = 0;
    const auto convert = [&](float32x4_t four) {
      generic::store<Step>(starts + column, vcvtq_s32_f32(four * kSignBit));
    };
    for (; column + kLanes <= columns; column += kLanes) convert(vld1q_f32(totals + column));
    if (column == columns) return;
    __builtin_memcpy(starts + column, totals + column, (columns - column) * sizeof(float));
    convert(vld1q_f32(starts + column));
  }
}

template <class Step, int Pairs = Step::kRows / 2>
void multiply_strip(const generic::Tiles& tiles, int64_t rows, int64_t columns, const float* totals) {
  if constexpr (Pairs > 1) {
    if (rows <= 2 * (Pairs - 1)) return multiply_strip<Step, Pairs - 1>(tiles, rows, columns, totals);
  }
  alignas(kLineBytes) uint8_t pairs[2 * Pairs * kSliceWords * kWordBytes];
  float starts[kBlockColumns];
  find_starts<Step>(totals, columns, starts);
  // The caller's pace is for whole panels, which take two tiles.
  Slice slice{.pairs = pairs, .ahead = tiles.ahead, .ahead_stride = (tiles.ahead_stride + 1) / 2};
  for (int64_t first = 0; !slice.is_last; first += kSliceWords) {
    slice.words = generic::min<Step>(tiles.words - first, kSliceWords);
    slice.is_last = first + slice.words == tiles.words;
    interleave<Step, Pairs>(tiles.left + first * kWordBytes, tiles.row_stride, rows, slice.words, pairs);
    for (int64_t column = 0; column < columns; column += kTileColumns) {
      const int64_t panel = column / kPanelColumns, within = column % kPanelColumns;
      slice.lines = tiles.panels + panel * tiles.panel_stride + first * kLineBytes + within * kWordBytes;
      slice.sums = tiles.sums + panel * tiles.sums_stride + within;
      slice.start = first == 0 ? starts + column : slice.sums;
      slice.start_stride = first == 0 ? 0 : kPanelColumns;
      multiply_pairs<Step, Pairs>(slice);
    }
  }
}

}  // namespace hexport::arm
