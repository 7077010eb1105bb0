#pragma once

// The loop in which nearly all time is spent: a few rows times a few panels, with the sums in registers. A word of the
// left side is broadcast and meets a line of each panel, so the left side needs no packing.

#include "core/kernels/generic/math.h"

namespace hexport::generic {

inline constexpr int kSecondLevel = 2;  // The locality with which a prefetch spares the first-level cache.

template <class S>
struct FloatWords {
  using Word = float;
  using Vector = Floats<S>;
  static consteval int at_once() { return 1; }
  static consteval TileSize tile() { return S::kFloatTile; }

  static Vector resume(const float* sums) { return load<S>(sums); }
  static Vector add(Vector sum, const Vector* left, const Vector* right) { return S::fma(*left, *right, sum); }
  static Floats<S> result(Vector sum) { return sum; }
};

template <class S>
struct Int8Words {
  using Word = uint32_t;
  using Vector = typename S::I;
  static consteval int at_once() { return S::kDotWords; }
  static consteval TileSize tile() { return S::kInt8Tile; }

  static Vector add(Vector sum, const Vector* left, const Vector* right) { return S::dot(sum, left, right); }
  static Floats<S> result(Vector sum) { return S::to_float(sum); }
};

/// Where sums of f32 go straight from their registers, as clip(sum + bias + residual). Its rows are `stride` apart.
struct Outlet {
  float* out;
  const float *bias, *residual;
  int64_t stride;
  float low, high;
};

inline constexpr int64_t kHalfPanel = kPanelColumns / 2;

/// Whether tiles can be half a panel wide, and have an outlet. Wider tiles come in too many sizes to have both again.
template <class S, class Words>
inline constexpr bool kHasNarrowTiles = (S::kLanes > 1 && S::kLanes <= kHalfPanel) && requires { &Words::resume; };

/// Strides are in bytes, but for that of the sums.
struct Tiles {
  const std::byte* left;
  int64_t row_stride, word_stride;
  const std::byte* panels;
  int64_t panel_stride;
  int64_t words;

  float* sums;  ///< Written as panels, a line for each row.
  int64_t sums_stride;
  bool resume = false;             ///< Whether to add to the sums that are there. For f32 alone.
  const Outlet* outlet = nullptr;  ///< Takes the place of `sums`.

  /// Memory to bring into the second-level cache meanwhile, and how far it advances with each turn of the loop.
  const std::byte* ahead = nullptr;
  int64_t ahead_stride = 0;
};

template <class S, int Rows, int Vectors>
void let_out(const Outlet o, int64_t row, int64_t column, Floats<S> (&sums)[Rows * Vectors]) {
  const auto for_each = [&](auto* line, int64_t stride, const auto& visit) {
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) {
      visit(sums[i], line + i % Vectors * S::kLanes);
      if (i % Vectors == Vectors - 1) line += stride;
    }
  };
  const auto add = [](Floats<S>& sum, const float* at) { sum += load<S>(at); };
  const int64_t corner = row * o.stride + column;
  if (o.bias != nullptr) for_each(o.bias + column, 0, add);
  if (o.residual != nullptr) for_each(o.residual + corner, o.stride, add);
  for_each(o.out + corner, o.stride, [&](Floats<S> sum, float* at) { store<S>(at, clip<S>(sum, o.low, o.high)); });
}

template <class S, class Words, int Rows, int Columns>
void multiply_tile(Tiles& t, int64_t first_row, int64_t first_panel) {
  using Vector = typename Words::Vector;
  constexpr int kPerLine = kPanelColumns / S::kLanes, kVectors = Columns / S::kLanes;
  constexpr int kAtOnce = Words::at_once();
  const auto sum_at = [&](int row, int v) {
    return t.sums + (first_panel + v / kPerLine) * t.sums_stride + (first_row + row) * kPanelColumns +
           v % kPerLine * S::kLanes;
  };

  Vector sums[Rows * kVectors];
#pragma GCC unroll 32
  for (int i = 0; i < Rows * kVectors; ++i) {
    sums[i] = Vector{};
    if constexpr (requires { &Words::resume; }) {
      if (t.resume) sums[i] = Words::resume(sum_at(i / kVectors, i % kVectors));
    }
  }

  const std::byte* left = t.left + first_row * t.row_stride;
  const std::byte* lines = t.panels + first_panel * t.panel_stride;
  const std::byte* ahead = t.ahead;
  constexpr bool kLags = kAtOnce > 1 && requires { &S::dot_with_lag; };
  Vector lagging[kVectors] = {};
  for (const std::byte* end = lines + t.words * kLineBytes; lines != end;) {
    Vector right[kVectors][kAtOnce];
#pragma GCC unroll 32
    for (int i = 0; i < kVectors * kAtOnce; ++i) {
      const int v = i / kAtOnce, w = i % kAtOnce;
      right[v][w] =
          load<S, Vector>(lines + v / kPerLine * t.panel_stride + w * kLineBytes + v % kPerLine * sizeof(Vector));
    }
#pragma GCC unroll 16
    for (int row = 0; row < Rows; ++row) {
      Vector words[kAtOnce];
#pragma GCC unroll 2
      for (int w = 0; w < kAtOnce; ++w) {
        words[w] = load<S, typename Words::Word>(left + row * t.row_stride + w * kWordBytes) - Vector{};
      }
      if constexpr (kLags) {
        S::dot_with_lag(sums + (row + Rows - 1) % Rows * kVectors, lagging, words, right);
      } else {
#pragma GCC unroll 16
        for (int v = 0; v < kVectors; ++v)
          sums[row * kVectors + v] = Words::add(sums[row * kVectors + v], words, right[v]);
      }
    }
    __builtin_prefetch(ahead, 0, kSecondLevel);
    ahead += t.ahead_stride;
    left += kAtOnce * t.word_stride;
    lines += kAtOnce * kLineBytes;
  }
  t.ahead = ahead;
  if constexpr (kLags) S::end_lag(sums + (Rows - 1) * kVectors, lagging);

  if constexpr (kHasNarrowTiles<S, Words>) {
    if (t.outlet != nullptr) return let_out<S, Rows, kVectors>(*t.outlet, first_row, first_panel * kPanelColumns, sums);
  }
#pragma GCC unroll 32
  for (int i = 0; i < Rows * kVectors; ++i) store<S>(sum_at(i / kVectors, i % kVectors), Words::result(sums[i]));
}

/// One row has too few sums in a panel to keep the core busy, and waits for memory unless it reads several at once.
template <class S, class Words, int Rows>
consteval int panels_at_once() {
  constexpr bool kIsOneRowOfFloats = Rows == 1 && S::kLanes > 1 && requires { &Words::resume; };
  return kIsOneRowOfFloats ? kBlockColumns / kPanelColumns : Words::tile().panels;
}

/// Panels [first_panel, end_panel) of some rows of the sums, in the widest tiles that fit.
template <class S, class Words, int Rows, int Panels = panels_at_once<S, Words, Rows>()>
[[gnu::flatten, gnu::noinline]] void multiply_across(Tiles& tiles, int64_t first_row, int64_t first_panel,
                                                     int64_t end_panel) {
  Tiles t = tiles;  // A copy, which the stores cannot change.
  for (; first_panel + Panels <= end_panel; first_panel += Panels) {
    multiply_tile<S, Words, Rows, Panels * kPanelColumns>(t, first_row, first_panel);
  }
  tiles.ahead = t.ahead;
  if constexpr (Panels > 1) {
    if (first_panel < end_panel) multiply_across<S, Words, Rows, Panels - 1>(tiles, first_row, first_panel, end_panel);
  }
}

template <class S, class Words, int Rows>
[[gnu::flatten, gnu::noinline]] void multiply_half_panel(Tiles t, int64_t first_row, int64_t panel) {
  multiply_tile<S, Words, Rows, kHalfPanel>(t, first_row, panel);
}

template <class S>
int64_t panels_for(int64_t columns) {
  return (columns + kPanelColumns - 1) / kPanelColumns;
}

/// So many columns of rows [first_row, end_row) of the sums, and perhaps the rest of a panel, in the tallest tiles that
/// fit.
template <class S, class Words, int Rows = Words::tile().rows>
void multiply_tiles(Tiles& tiles, int64_t first_row, int64_t end_row, int64_t columns) {
  const int64_t whole = panels_for<S>(kHasNarrowTiles<S, Words> ? columns - kHalfPanel : columns);
  for (; first_row + Rows <= end_row; first_row += Rows) {
    multiply_across<S, Words, Rows>(tiles, first_row, 0, whole);
    if constexpr (kHasNarrowTiles<S, Words>) {
      if (whole * kPanelColumns < columns) multiply_half_panel<S, Words, Rows>(tiles, first_row, whole);
    }
  }
  if constexpr (Rows > 1) {
    if (first_row < end_row) multiply_tiles<S, Words, Rows - 1>(tiles, first_row, end_row, columns);
  }
}

}  // namespace hexport::generic
