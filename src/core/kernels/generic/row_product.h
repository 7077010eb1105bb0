#pragma once

// Integer products with one row, as when a decoder makes a token. Each weight is used once, so memory sets the pace:
// several panels are read side by side, which keeps more of it in flight than one would.

#include "core/kernels/generic/int4.h"
#include "core/kernels/generic/product.h"

namespace hexport::generic {

/// How far ahead each panel is asked for: about what arrives of it during one wait for memory.
inline constexpr int64_t kRowLookahead = 12 * kLineBytes;

/// The words of a row that one `S::dot` takes, each in every lane.
template <class S>
struct RowWords {
  typename S::I words[S::kDotWords];

  explicit RowWords(const std::byte* codes) {
#pragma GCC unroll 2
    for (int w = 0; w < S::kDotWords; ++w) {
      words[w] = (load<S, uint32_t>(codes + w * kWordBytes) - typename S::I{}) ^ row_offset<S>() * kEachByte;
    }
  }

  /// `sum`, plus these times `right(0)`, `right(1)`...
  template <class Right>
  typename S::I add_to(typename S::I sum, const Right& right) const {
    typename S::I weights[S::kDotWords];
#pragma GCC unroll 2
    for (int w = 0; w < S::kDotWords; ++w) weights[w] = right(w);
    return S::dot(sum, words, weights);
  }
};

struct Int8Stream {
  static consteval int64_t group_bytes() { return kInt4GroupWords * kLineBytes; }

  template <class S, int Vectors>
  static void add(const Tiles& t, typename S::I (&sums)[Vectors]) {
    constexpr int kPerLine = kPanelColumns / S::kLanes;
    for (int64_t word = 0; word < t.words; word += S::kDotWords) {
      const RowWords<S> row(t.left + word * kWordBytes);
#pragma GCC unroll 16
      for (int v = 0; v < Vectors; ++v) {
        const std::byte* lines = t.panels + v / kPerLine * t.panel_stride + word * kLineBytes;
        sums[v] = row.add_to(sums[v], [=](int w) {
          if (v % kPerLine == 0) __builtin_prefetch(lines + w * kLineBytes + kRowLookahead);
          return load<S, typename S::I>(lines + w * kLineBytes + v % kPerLine * sizeof(typename S::I));
        });
      }
    }
  }
};

/// Multiplies the nibbles as they are, and applies their zero and their multiplier once to each group's sum.
struct Int4Stream {
  static consteval int64_t group_bytes() { return kInt4GroupBytes; }

  template <class S, int Vectors>
  static void add(const Tiles& t, typename S::I (&sums)[Vectors]) {
    using I = typename S::I;
    constexpr int kPerLine = kPanelColumns / S::kLanes;
    const std::byte *left = t.left, *group = t.panels;
    const auto columns = [&](int v) {
      return Int4Columns<S>{group + v / kPerLine * t.panel_stride, v % kPerLine * S::kLanes};
    };
    for (; left != t.left + t.words * kWordBytes; left += kInt4GroupDepth, group += kInt4GroupBytes) {
      I parts[Vectors] = {}, zeros{};
#pragma GCC unroll 8
      for (int word = 0; word < kInt4GroupWords; word += S::kDotWords) {
        const RowWords<S> row(left + word * kWordBytes);
        zeros = row.add_to(zeros, [](int) { return kInt4Zero * kEachByte - I{}; });
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v) {
          if (v % kPerLine == 0 && word % 2 == 0)
            __builtin_prefetch(columns(v).group + word / 2 * kLineBytes + kRowLookahead);
          parts[v] = row.add_to(parts[v], [&](int w) { return columns(v).nibbles(word + w); });
        }
      }
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[v] += (parts[v] - zeros) * columns(v).multipliers();
    }
  }
};

/// Sets the sums of so many columns, whose codes add up to `totals`, from as many panels at once as fill four vectors.
/// If that is several, their sums are neighbours.
template <class S, class Stream, int Panels = (S::kLanes + 3) / 4>
[[gnu::flatten]] void sum_row(Tiles t, int64_t columns, const float* totals) {
  constexpr int kColumns = Panels * kPanelColumns, kVectors = kColumns / S::kLanes;
  for (; columns > kColumns - kPanelColumns; columns -= kColumns, totals += kColumns) {
    typename S::I sums[kVectors] = {};
    if constexpr (row_offset<S>() != 0) {
      uint32_t starts[kColumns] = {};
      for (int64_t i = 0; i < min<S, int64_t>(columns, kColumns); ++i)
        starts[i] = static_cast<int32_t>(totals[i]) * row_offset<S>();
      __builtin_memcpy(sums, starts, sizeof sums);
    }
    Stream::template add<S>(t, sums);
#pragma GCC unroll 16
    for (int v = 0; v < kVectors; ++v) store<S>(t.sums + v * S::kLanes, S::to_float(sums[v]));
    t.panels += Panels * t.panel_stride;
    t.sums += Panels * t.sums_stride;
  }
  if constexpr (Panels > 1) sum_row<S, Stream, Panels / 2>(t, columns, totals);
}

template <class S, class Stream>
void multiply_row(const Product& p) {
  alignas(kLineBytes) float sums[kBlockColumns];
  Tiles tiles{.left = p.left,
              .panel_stride = p.words * Stream::group_bytes() / kInt4GroupWords,
              .words = p.words,
              .sums = sums,
              .sums_stride = kPanelColumns};
  for (int64_t column = 0; column < p.columns; column += kBlockColumns) {
    const Strip strip{0, 1, column, min<S>(p.columns - column, kBlockColumns)};
    for (int64_t first = column; first < column + strip.columns; first += kPanelColumns) {
      __builtin_prefetch(p.scales + first);
      __builtin_prefetch(p.totals + first);
      if (p.bias != nullptr) __builtin_prefetch(p.bias + first);
    }
    tiles.panels = p.panels + column / kPanelColumns * tiles.panel_stride;
    sum_row<S, Stream>(tiles, strip.columns, p.totals + column);
    with_activation<S>(p.activation, [&](auto activate) { finish_strip<S, true>(p, strip, tiles, activate); });
  }
}

}  // namespace hexport::generic
