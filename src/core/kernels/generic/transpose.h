#pragma once

#include "core/kernels/generic/vector.h"

namespace hexport::generic {

/// Interleaving the first half of the rows with the second, once for each bit of a lane's index, transposes them.
template <class S>
void transpose_square(Floats<S> (&rows)[S::kLanes]) {
  constexpr int kHalf = S::kLanes / 2;
  if constexpr (kHalf > 0) {
    constexpr auto kLower = [](size_t lane) { return lane / 2 + lane % 2 * S::kLanes; };
    constexpr auto kUpper = [](size_t lane) { return lane / 2 + lane % 2 * S::kLanes + S::kLanes / 2; };
#pragma GCC unroll 4
    for (int bit = 1; bit < S::kLanes; bit *= 2) {
      Floats<S> mixed[S::kLanes];
#pragma GCC unroll 8
      for (int i = 0; i < kHalf; ++i) {
        mixed[2 * i] = shuffle<S, kLower>(rows[i], rows[i + kHalf]);
        mixed[2 * i + 1] = shuffle<S, kUpper>(rows[i], rows[i + kHalf]);
      }
#pragma GCC unroll 16
      for (int i = 0; i < S::kLanes; ++i) rows[i] = mixed[i];
    }
  }
}

template <class S>
[[gnu::flatten]] void transpose(const Matrix& from, float* to, int64_t to_stride) {
  const Matrix source = from;  // A copy, which the stores cannot change.
  for_each_place<S>(source.rows, [=](auto rows) {
    for_each_place<S>(source.columns, [=](auto columns) {
      Floats<S> square[S::kLanes];
#pragma GCC unroll 16
      for (int i = 0; i < S::kLanes; ++i) {
        square[i] = i < rows.count ? columns.read(source.data + (rows.offset + i) * source.row_stride) : Floats<S>{};
      }
      transpose_square<S>(square);
#pragma GCC unroll 16
      for (int i = 0; i < S::kLanes; ++i) {
        if (i < columns.count) rows.write(to + (columns.offset + i) * to_stride, square[i]);
      }
    });
  });
}

template <class S>
void pack(const Matrix& weights, float* panels) {
  const int64_t depth = weights.columns;
  for (int64_t first = 0; first < weights.rows; first += kPanelColumns, panels += depth * kPanelColumns) {
    Matrix part = weights;
    part.data += first * weights.row_stride;
    part.rows = min<S>(weights.rows - first, kPanelColumns);
    if (part.rows < kPanelColumns) __builtin_memset(panels, 0, depth * kLineBytes);
    if (part.column_stride == 1) {
      transpose<S>(part, panels, kPanelColumns);
      continue;
    }
    for (int64_t k = 0; k < depth; ++k) {
      const Operand line{part.data + k * part.column_stride, part.row_stride == 0};
      for_each_place<S>(part.rows, [=](auto at) { at.write(panels + k * kPanelColumns, at.read(line)); });
    }
  }
}

}  // namespace hexport::generic
