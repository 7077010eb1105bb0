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

/// The same without vectors, where a strip is a row, and getting ready for each column would be most of the work.
template <class S, bool Int8>
[[gnu::noinline]] void finish_row(const Product& p, const Strip& strip, const Tiles& tiles) {
  const auto range = Int8 ? load<S, RowScale>(tiles.left + p.words * kWordBytes) : RowScale{};
  const auto from = [](const float* row, int64_t first) { return row != nullptr ? row + first : nullptr; };
  const int64_t corner = strip.row * p.out_stride + strip.column;
  const float *scales = from(p.scales, strip.column), *totals = from(p.totals, strip.column);
  const float *bias = from(p.bias, strip.column), *residual = from(p.residual, corner), *gate = from(p.gate, corner);
  const float* sums = tiles.sums;
  float* out = p.out + corner;
  const Activation::Function function = p.activation.function;
  for (size_t i = 0; i < static_cast<size_t>(strip.columns); ++i) {
    const float shift = bias != nullptr ? bias[i] : 0;
    float value =
        Int8 ? S::fma(S::fma(range.zero, -totals[i], sums[i]), scales[i] * range.scale, shift) : sums[i] + shift;
    if (residual != nullptr) value += residual[i];
    if (function == Activation::Function::kRelu) {
      value = relu<S>(value);
    } else if (function != Activation::Function::kNone) {
      value = AnyActivation<S>{p.activation}(value);
    }
    out[i] = gate != nullptr ? value * gate[i] : value;
  }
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

/// For a product whose whole formula an outlet can do.
template <class S>
bool suits_outlet(const Product& p) {
  using enum Activation::Function;
  const Activation::Function function = p.activation.function;
  return p.gate == nullptr && p.columns % kHalfPanel == 0 &&
         (function == kNone || function == kRelu || function == kClip);
}

template <class S>
Outlet outlet_of(const Product& p, int64_t row, int64_t column) {
  using enum Activation::Function;
  const auto [function, low, high] = p.activation;
  const int64_t corner = row * p.out_stride + column;
  return {.out = p.out + corner,
          .bias = p.bias != nullptr ? p.bias + column : nullptr,
          .residual = p.residual != nullptr ? p.residual + corner : nullptr,
          .stride = p.out_stride,
          .low = function == kClip   ? low
                 : function == kRelu ? 0
                                     : -kInfinity,
          .high = function == kClip ? high : kInfinity};
}

/// A block of panels stays in cache while all rows pass it, and the next block arrives at an even pace. The panels may
/// be deeper than the product. `finish(strip, tiles)` gets the sums of up to `Height` rows at a time, unless an outlet
/// has taken them.
template <class S, class Words, int Height, class Finisher>
void sum_blocks(const Product& p, int64_t panel_stride, const Finisher& finish) {
  constexpr TileSize kTile = Words::tile();
  constexpr int64_t kBlockPanels = kBlockColumns / kPanelColumns;
  static_assert(kBlockRows % kTile.rows == 0 && kBlockPanels % kTile.panels == 0 && Height % kTile.rows == 0);
  alignas(kLineBytes) float sums[Height * kBlockColumns];
  // The passes are as equal as can be, since a very short one waits for its weights. Each asks for a part of a panel.
  const int64_t passes = (p.rows + kTile.rows - 1) / kTile.rows, parts = max<S, int64_t>(passes / kBlockPanels, 1);
  const int64_t height = p.rows / passes, taller = p.rows % passes, part_bytes = p.words * kLineBytes / parts;
  Tiles tiles{.row_stride = p.left_stride_bytes,
              .word_stride = kWordBytes,
              .panel_stride = panel_stride,
              .words = p.words,
              .sums_stride = Height * kPanelColumns,
              .ahead_stride = (kLineBytes * Words::at_once() * kTile.panels / kBlockPanels - 1) / parts + 1};
  const bool has_outlet = kHasNarrowTiles<S, Words> && suits_outlet<S>(p);
  Outlet outlet{};
  if (has_outlet) tiles.outlet = &outlet;
  for (int64_t column = 0; column < p.columns; column += kBlockColumns) {
    Strip strip{0, 0, column, min<S>(p.columns - column, kBlockColumns)};
    const int64_t panels = panels_for<S>(strip.columns);
    tiles.panels = p.panels + column / kPanelColumns * panel_stride;
    const std::byte* next = p.next_panels != nullptr ? p.next_panels : tiles.panels + panels * panel_stride;
    for (int64_t index = 0; index < passes; ++index) {
      const auto share = static_cast<size_t>(min<S>(index, parts * kBlockPanels - 1));
      const int64_t row = strip.row + strip.rows, rows = height + (index < taller);
      tiles.left = p.left + row * p.left_stride_bytes;
      tiles.sums = sums + strip.rows * kPanelColumns;
      tiles.ahead = next + share % kBlockPanels * panel_stride + share / kBlockPanels * part_bytes;
      if (has_outlet) {  // Its stores are spread among the products, and need no asking ahead.
        outlet = outlet_of<S>(p, row, column);
      } else if (!p.out_is_cached) {
        prefetch_strip<S>(p, {row, rows, column, strip.columns});
      }
      if constexpr (requires { &Words::multiply_strip; }) {  // Words whose instructions do not suit multiply_tile.
        Words::multiply_strip(tiles, rows, strip.columns, p.totals + column);
      } else {
        multiply_tiles<S, Words>(tiles, 0, rows, strip.columns);
      }
      (has_outlet ? strip.row : strip.rows) += rows;
      if (has_outlet || (strip.rows + kTile.rows <= Height && index + 1 < passes)) continue;
      tiles.left = p.left + strip.row * p.left_stride_bytes;
      tiles.sums = sums;
      finish(strip, tiles);
      strip.row += strip.rows;
      strip.rows = 0;
    }
  }
}

/// Rows whose sums are finished together, so that a shallow product does not spend its time on getting ready to.
template <class S>
consteval int strip_height() {
  return S::kLanes == 1 ? 4 : 2 * kBlockRows;
}

template <class S, class Words>
void multiply_blocks(const Product& p, int64_t panel_stride) {
  constexpr bool kInt8 = !std::is_same_v<Words, FloatWords<S>>;
  if constexpr (S::kLanes == 1) {
    sum_blocks<S, Words, 1>(p, panel_stride,
                            [&](const Strip& row, const Tiles& tiles) { finish_row<S, kInt8>(p, row, tiles); });
  } else {
    sum_blocks<S, Words, strip_height<S>()>(p, panel_stride, [&](const Strip& strip, const Tiles& tiles) {
      with_activation<S>(p.activation, [&](auto activate) { finish_strip<S, kInt8>(p, strip, tiles, activate); });
    });
  }
}

template <class S, class Words>
void sum_bytes(const Product& p, const SumsTaker& taker) {
  sum_blocks<S, Words, strip_height<S>()>(p, p.words * kLineBytes, [&](const Strip& strip, const Tiles& tiles) {
    taker.take(taker.finish, {tiles.sums, kPanelColumns, tiles.sums_stride, taker.row + strip.row, strip.rows,
                              taker.column + strip.column, strip.columns});
  });
}

template <class S, class Words>
void multiply_int8(const Product& product) {
  if (product.rows > 0) multiply_blocks<S, Words>(product, product.words * kLineBytes);
}

template <class S>
void sum_f32(const Product& p, float* sums, int64_t panel_stride) {
  constexpr TileSize kTile = S::kFloatTile;
  const int64_t panels = panels_for<S>(p.columns), passes = (p.rows + kTile.rows - 1) / kTile.rows;
  Tiles tiles{.left = p.left,
              .row_stride = p.left_stride_bytes,
              .word_stride = kWordBytes,
              .panels = p.panels,
              .panel_stride = p.words * kLineBytes,
              .words = p.words,
              .sums = sums,
              .sums_stride = panel_stride,
              .ahead = p.panels + panels * p.words * kLineBytes,
              .ahead_stride = (kLineBytes * min<S, int64_t>(kTile.panels, panels) - 1) / passes + 1};
  multiply_tiles<S, FloatWords<S>>(tiles, 0, p.rows, p.columns);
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
