#pragma once

#include <type_traits>

#include "kernels/generic/rows.h"
#include "kernels/generic/tile.h"

namespace hexport::generic {

/// The part of a product that is finished at once, while its sums are in the first-level cache.
struct Strip {
  int64_t row, rows;
  int64_t column, columns;
};

/// Writes sum + bias + residual, after scaling the sums of an int8 product.
template <class S, bool Int8>
[[gnu::flatten]] void write_sums(const Product& p, const Strip strip, const float* strip_sums, int64_t sums_stride) {
  const std::byte* ranges = p.left + strip.row * p.left_stride_bytes + p.words * kWordBytes;
  for_each_place<S>(strip.columns, [&](auto at) {
    const auto read_columns = [&](const float* row) { return row ? at.read(row + strip.column) : Floats<S>{}; };
    const Floats<S> bias = read_columns(p.bias), scales = read_columns(p.scales), totals = read_columns(p.totals);
    const float* sums = strip_sums + at.offset / kPanelColumns * sums_stride + at.offset % kPanelColumns;
    for (int64_t row = 0; row < strip.rows; ++row) {
      Floats<S> value = load<S>(sums + row * kPanelColumns);
      if constexpr (Int8) {
        const std::byte* range = ranges + row * p.left_stride_bytes;
        const float zero = load<S, float>(range + offsetof(RowScale, zero));
        const float scale = load<S, float>(range + offsetof(RowScale, scale));
        value = S::fma(S::fma(splat<S>(zero), -totals, value), scales * scale, bias);
      } else {
        value += bias;
      }
      const int64_t offset = (strip.row + row) * p.out_stride + strip.column;
      at.write(p.out + offset, p.residual ? value + at.read(p.residual + offset) : value);
    }
  });
}

template <class S>
void activate_and_gate(const Product& p, const Strip strip) {
  for (int64_t row = strip.row; row < strip.row + strip.rows; ++row) {
    const int64_t offset = row * p.out_stride + strip.column;
    float* y = p.out + offset;
    if (p.activation != Activation::kNone) activate<S>(p.activation, y, y, strip.columns);
    if (p.gate != nullptr) combine<S>(Arithmetic::kMultiply, {y}, {p.gate + offset}, y, strip.columns);
  }
}

/// Asks for the lines that finishing a strip will touch, which lie too far apart for the hardware to foresee.
/// Unless it is inlined, GCC finds that it has no effect and drops the call.
template <class S>
[[gnu::always_inline]] inline void prefetch_strip(const Product& p, const Strip strip) {
  for (int64_t row = strip.row; row < strip.row + strip.rows; ++row) {
    const int64_t first = row * p.out_stride + strip.column;
    for (int64_t offset = first; offset < first + strip.columns; offset += kPanelColumns) {
      __builtin_prefetch(p.out + offset, 1);
      if (p.residual != nullptr) __builtin_prefetch(p.residual + offset);
    }
  }
}

/// A block of panels stays in cache while all rows pass it, and the next block arrives at an even pace.
template <class S, class Words>
void multiply(const Product& product) {
  const Product p = product;  // A copy, which the stores cannot change.
  constexpr TileSize kTile = Words::tile();
  static_assert(kBlockRows % kTile.rows == 0 && kBlockColumns % (kTile.panels * kPanelColumns) == 0);
  alignas(kLineBytes) float sums[kTile.rows * kBlockColumns];
  const int64_t bytes_per_turn = kLineBytes * kTile.panels * Words::at_once(), strips = p.rows / kTile.rows + 1;
  Tiles tiles{.row_stride = p.left_stride_bytes,
              .word_stride = kWordBytes,
              .panel_stride = p.words * kLineBytes,
              .words = p.words,
              .sums = sums,
              .sums_stride = kTile.rows * kPanelColumns,
              .ahead_stride = min<S>(bytes_per_turn / strips + 1, kLineBytes)};
  for (int64_t column = 0; column < p.columns; column += kBlockColumns) {
    const int64_t columns = min<S>(p.columns - column, kBlockColumns), panels = panels_for<S>(columns);
    tiles.panels = p.panels + column / kPanelColumns * tiles.panel_stride;
    tiles.ahead = tiles.panels + panels * tiles.panel_stride;
    for (int64_t row = 0; row < p.rows; row += kTile.rows) {
      const Strip strip{row, min<S, int64_t>(p.rows - row, kTile.rows), column, columns};
      tiles.left = p.left + row * p.left_stride_bytes;
      prefetch_strip<S>(p, strip);
      multiply_tiles<S, Words>(tiles, 0, strip.rows, panels);
      write_sums<S, std::is_same_v<Words, Int8Words<S>>>(p, strip, sums, tiles.sums_stride);
      if (p.activation != Activation::kNone || p.gate != nullptr) activate_and_gate<S>(product, strip);
    }
  }
}

}  // namespace hexport::generic
