#pragma once

// What attention in integers needs besides its two products: their right sides, and the softmax between them.

#include "core/kernels/generic/math.h"
#include "core/kernels/generic/quantize.h"

namespace hexport::generic {

/// The largest total of either sign in any group of depths, for a vector of a panel's columns.
template <class S>
Floats<S> largest_group_total(const float* lines, int64_t depth) {
  Floats<S> largest{};
  for (const float* end = lines + depth * kPanelColumns; lines != end; lines += kInt8DepthMultiple * kPanelColumns) {
#pragma GCC unroll 2
    for (const auto& group : kGroupDepths) {
      Floats<S> sum{}, sizes{};
#pragma GCC unroll 4
      for (const int k : group) {
        const Floats<S> weight = load<S>(lines + k * kPanelColumns);
        sum += weight;
        sizes += abs<S>(weight);
      }
      largest = max<S>(sizes + abs<S>(sum), largest);
    }
  }
  return largest * 0.5f;
}

template <class S>
[[gnu::flatten]] void quantize_panels(const float* panels, int64_t columns, int64_t depth, const Int8Panels& to) {
  constexpr float kRoom = kMaxGroupTotal - 2;  // Each of a group's four roundings may add a half.
  constexpr float kLeastTotal = 0x1p-60f;      // Keeps the inverse finite for a column of zeros.
  for (int64_t column = 0; column < columns; column += S::kLanes) {
    const int64_t lane = column % kPanelColumns, before = (column - lane) * depth;
    const float* line = panels + before + lane;
    std::byte* words = to.codes + before + lane * kWordBytes;
    const Floats<S> scale = max<S>(largest_group_total<S>(line, depth), splat<S>(kLeastTotal)) / kRoom;
    const Floats<S> inverse = 1.0f / scale;
    Floats<S> total{};
    for (int64_t k = 0; k < depth; k += kWordBytes, words += kLineBytes) {
      typename S::I word{};
#pragma GCC unroll 4
      for (int shift = 0; shift < 32; shift += 8, line += kPanelColumns) {
        const Floats<S> rounded = S::fma(load<S>(line), inverse, splat<S>(kRounder));
        word |= (__builtin_bit_cast(typename S::I, rounded) & UINT8_MAX) << shift;
        total += rounded - kRounder;
      }
      store<S>(words, word);
    }
    store<S>(to.scales + column, scale);
    store<S>(to.totals + column, total);
  }
}

template <class S>
[[gnu::flatten]] void weigh_exactly(const ScoreBlock& block) {
  const ScoreBlock b = block;  // A copy, which the stores cannot change.
  for (int64_t query = 0; query < b.queries; ++query)
    b.largest[query] = largest_of<S>(b.scores + query * b.keys, b.keys, -__FLT_MAX__);
  for (int64_t query = 0; query < b.queries; ++query) {
    b.totals[query] = sum_of<S>(b.keys, [scores = b.scores + query * b.keys, top = b.largest[query]](auto at) {
      const Floats<S> weight = exp_of_gap<S>(at.read(scores) - top);
      at.write(scores, weight);
      return weight;
    });
  }
}

/// The code of a block's largest weight, which leaves room for the error of `coarse_weight`.
inline constexpr float kFullWeight = 254;

/// kFullWeight * exp(gap) for gap <= 0, within 0.35%, in half the instructions of `exp`. A number of the form n + f,
/// in fixed point, has the bits of the float 2^n * (1 + f), and a parabola bends that onto 2^(n + f).
template <class S>
Floats<S> coarse_weight(Floats<S> gap) {
  using Bits = typename S::I;
  constexpr float kLog2E = 1.44269504f, kLog2OfFull = 7.98868469f;
  constexpr float kOne = 256 + 127;    // From 256 up, a float's last 23 bits are 8 of exponent and 15 of fraction.
  constexpr float kLeast = kOne - 40;  // Far below any code, and far above the slow subnormals.
  constexpr uint32_t kFraction = 0x007FFFFF, kExponentOfOne = 0x3F800000;
  const Floats<S> fixed = max<S>(S::fma(gap, splat<S>(kLog2E), splat<S>(kOne + kLog2OfFull)), splat<S>(kLeast));
  const Bits chord = __builtin_bit_cast(Bits, fixed) << 8;  // Negative, since the exponent of 256 is odd.
  const auto mantissa = __builtin_bit_cast(Floats<S>, (chord & kFraction) | kExponentOfOne);
  // A minimax fit of -2^(m - 1) / m.
  return __builtin_bit_cast(Floats<S>, chord) * polynomial<S>(mantissa, -1.45708819f, 0.69423595f, -0.23370673f);
}

/// Rounds a row's weights, and returns their total before rounding: those that become zero must still count. There is
/// a partial total for each of kPanelColumns on every instruction set, which fixes the order.
template <class S>
float write_weights(const float* scores, int64_t keys, float top, std::byte* codes) {
  constexpr int kPerLine = kPanelColumns / S::kLanes;
  Floats<S> totals[kPerLine] = {};
  for (const float* end = scores + keys; scores != end;) {
#pragma GCC unroll 4
    for (int vector = 0; vector < 4 * kPerLine; vector += 4, scores += 4 * S::kLanes, codes += 4 * S::kLanes) {
      Floats<S> weights[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        weights[i] = coarse_weight<S>(load<S>(scores + i * S::kLanes) - top);
        totals[(vector + i) % kPerLine] += weights[i];
      }
      store_codes<S>(codes, weights[0], weights[1], weights[2], weights[3]);
    }
  }
  return join_partials<S>(totals, [](Floats<S> a, Floats<S> b) { return a + b; });
}

/// The largest of a row's scores, which is finite even if all are minus infinity.
template <class S>
float top_score(const float* scores, int64_t keys) {
  const auto larger = [](Floats<S> a, Floats<S> b) { return max<S>(a, b); };
  Floats<S> top = splat<S>(-__FLT_MAX__);
  for (const float* end = scores + keys; scores != end; scores += 4 * S::kLanes) {
    const auto at = [=](int vector) { return load<S>(scores + vector * S::kLanes); };
    top = larger(larger(larger(at(0), at(1)), larger(at(2), at(3))), top);
  }
  return fold<S>(top, larger);
}

/// Each stage passes over all the queries, so that the long chains of one overlap with those of the next.
template <class S>
[[gnu::flatten]] void weigh_scores(const ScoreBlock& block) {
  const ScoreBlock b = block;  // A copy, which the stores cannot change.
  const int64_t row_bytes = b.keys + int64_t{sizeof(RowScale)};
  float tops[kBlockColumns], shrinks[kBlockColumns], scales[kBlockColumns];
  for (int64_t query = 0; query < b.queries; ++query) tops[query] = top_score<S>(b.scores + query * b.keys, b.keys);
  for_each_place<S>(b.queries, [&](auto at) {
    const Floats<S> before = at.read(b.largest), top = at.read(tops), largest = max<S>(top, before);
    at.write(b.largest, largest);
    at.write(shrinks, top > before ? exp_of_gap<S>(before - largest) : splat<S>(1));
    at.write(scales, exp_of_gap<S>(top - largest) / kFullWeight);
  });
  for (int64_t query = 0; query < b.queries; ++query) {
    std::byte* row = b.weights + query * row_bytes;
    const float total = write_weights<S>(b.scores + query * b.keys, b.keys, tops[query], row), shrink = shrinks[query];
    store<S>(row + b.keys, RowScale{scales[query], 0});
    b.totals[query] = b.totals[query] * shrink + total * scales[query];
    float* const sums = b.sums + query * b.value_depth;
    if (shrink != 1) for_each_place<S>(b.value_depth, [=](auto at) { at.write(sums, at.read(sums) * shrink); });
  }
}

}  // namespace hexport::generic
