#pragma once

#include <type_traits>

#include "core/kernels/generic/math.h"
#include "core/kernels/generic/tile.h"

namespace hexport::generic {

/// The part of a product that is finished at once, while its sums are in the first-level cache.
struct Strip {
  int64_t row, rows;
  int64_t column, columns;
};

/// A vector of a strip's columns: what all its rows share, and one row's values on their way through the formula.
template <class S, class At>
struct StripColumns {
  At at;
  const float* sums;
  Floats<S> bias, scales, totals;
  Floats<S> value;
};

/// Scales the sums of an int8 product, and takes those of any product through the rest of its formula.
template <class S, bool Int8, class Activate>
[[gnu::flatten, gnu::noinline]] void finish_strip(const Product& product, const Strip& strip, const Tiles& tiles,
                                                  const Activate activate) {
  const Product p = product;  // Copies, which the stores cannot change.
  const int64_t rows = strip.rows;
  const auto finish_rows = [&](auto... c) {
    const std::byte* range = tiles.left + p.words * kWordBytes;
    int64_t offset = strip.row * p.out_stride + strip.column;
    for (int64_t row = 0; row < rows; ++row, offset += p.out_stride, range += p.left_stride_bytes) {
      ((c.value = load<S>(c.sums + row * kPanelColumns)), ...);
      if constexpr (Int8) {
        const float zero = load<S, float>(range + offsetof(RowScale, zero));
        const float scale = load<S, float>(range + offsetof(RowScale, scale));
        ((c.value = S::fma(S::fma(splat<S>(zero), -c.totals, c.value), c.scales * scale, c.bias)), ...);
      } else {
        ((c.value += c.bias), ...);
      }
      if (p.residual != nullptr) ((c.value += c.at.read(p.residual + offset)), ...);
      ((c.value = activate(c.value)), ...);
      if (p.gate != nullptr) ((c.value *= c.at.read(p.gate + offset)), ...);
      (c.at.write(p.out + offset, c.value), ...);
    }
  };
  const auto columns_at = [&]<class At>(At at) {
    const size_t column = at.offset;
    const float* sums = tiles.sums + column / kPanelColumns * tiles.sums_stride + column % kPanelColumns;
    const Floats<S> bias = p.bias != nullptr ? at.read(p.bias + strip.column) : Floats<S>{};
    const auto read = [&](const float* row) { return Int8 ? at.read(row + strip.column) : Floats<S>{}; };
    return StripColumns<S, At>{at, sums, bias, read(p.scales), read(p.totals), Floats<S>{}};
  };
  for_each_four_places<S>(strip.columns, [&](auto... at) { finish_rows(columns_at(at)...); });
}

/// Asks for the lines that finishing a strip will touch, which lie too far apart for the hardware to foresee.
/// Unless it is inlined, GCC finds that it has no effect and drops the call.
template <class S>
[[gnu::always_inline]] inline void prefetch_strip(const Product& p, const Strip& strip) {
  for (int64_t row = strip.row; row < strip.row + strip.rows; ++row) {
    const int64_t first = row * p.out_stride + strip.column;
    for (int64_t offset = first; offset < first + strip.columns; offset += kPanelColumns) {
      __builtin_prefetch(p.out + offset, 1);
      if (p.residual != nullptr) __builtin_prefetch(p.residual + offset);
    }
  }
}

/// A block of panels stays in cache while all rows pass it, and the next block arrives at an even pace. The panels may
/// be deeper than the product.
template <class S, class Words>
void multiply_blocks(const Product& p, int64_t panel_stride) {
  constexpr TileSize kTile = Words::tile();
  constexpr int64_t kBlockPanels = kBlockColumns / kPanelColumns;
  static_assert(kBlockRows % kTile.rows == 0 && kBlockPanels % kTile.panels == 0);
  alignas(kLineBytes) float sums[kTile.rows * kBlockColumns];
  // The strips are as equal as can be, since a very short one waits for its weights. Each asks for a part of a panel.
  const int64_t strips = (p.rows + kTile.rows - 1) / kTile.rows, parts = max<S, int64_t>(strips / kBlockPanels, 1);
  const int64_t height = p.rows / strips, taller = p.rows % strips, part_bytes = p.words * kLineBytes / parts;
  Tiles tiles{.row_stride = p.left_stride_bytes,
              .word_stride = kWordBytes,
              .panel_stride = panel_stride,
              .words = p.words,
              .sums = sums,
              .sums_stride = kTile.rows * kPanelColumns,
              .ahead_stride = (kLineBytes * Words::at_once() * kTile.panels / kBlockPanels - 1) / parts + 1};
  for (int64_t column = 0; column < p.columns; column += kBlockColumns) {
    Strip strip{0, 0, column, min<S>(p.columns - column, kBlockColumns)};
    const int64_t panels = panels_for<S>(strip.columns);
    tiles.panels = p.panels + column / kPanelColumns * panel_stride;
    const std::byte* next = p.next_panels != nullptr ? p.next_panels : tiles.panels + panels * panel_stride;
    for (int64_t index = 0; index < strips; ++index, strip.row += strip.rows) {
      const int64_t share = min<S>(index, parts * kBlockPanels - 1);
      strip.rows = height + (index < taller);
      tiles.left = p.left + strip.row * p.left_stride_bytes;
      tiles.ahead = next + share % kBlockPanels * panel_stride + share / kBlockPanels * part_bytes;
      if (!p.out_is_cached) prefetch_strip<S>(p, strip);
      if constexpr (requires { &Words::multiply_strip; }) {  // Words whose instructions do not suit multiply_tile.
        Words::multiply_strip(tiles, strip.rows, strip.columns, p.totals + column);
      } else {
        multiply_tiles<S, Words>(tiles, 0, strip.rows, panels);
      }
      with_activation<S>(p.activation, [&](auto activate) {
        finish_strip<S, !std::is_same_v<Words, FloatWords<S>>>(p, strip, tiles, activate);
      });
    }
  }
}

template <class S, class Words>
void multiply_int8(const Product& product) {
  if (product.rows > 0) multiply_blocks<S, Words>(product, product.words * kLineBytes);
}

/// A deep product is a sum of shallow ones, each of which has the one before as its residual.
template <class S>
void multiply_f32(const Product& product) {
  constexpr int64_t kMostWords = 768;  // Two blocks of panels then leave most of a second-level cache to the rows.
  if (product.rows == 0) return;
  Product slice = product;
  slice.activation = {};
  slice.gate = nullptr;
  slice.words = kMostWords;
  int64_t left = product.words;
  for (; left > kMostWords; left -= kMostWords) {
    multiply_blocks<S, FloatWords<S>>(slice, product.words * kLineBytes);
    slice.left += slice.words * kWordBytes;
    slice.panels += slice.words * kLineBytes;
    slice.bias = nullptr;
    slice.residual = product.out;
  }
  slice.words = left;
  slice.activation = product.activation;
  slice.gate = product.gate;
  multiply_blocks<S, FloatWords<S>>(slice, product.words * kLineBytes);
}

}  // namespace hexport::generic
