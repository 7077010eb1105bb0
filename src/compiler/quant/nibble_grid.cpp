#include "compiler/quant/nibble_grid.h"

#include <array>
#include <cmath>
#include <numeric>

#include "core/base/arithmetic.h"

namespace hexport {
namespace {

float squared_error(Span<const float> weights, float step) {
  constexpr size_t kLanes = 8;  // Sums of their own, so that the loop runs in vectors.
  std::array<float, kLanes> sums{};
  const float inverse = 1 / step;
  const auto error_of = [=](float weight) {
    const float miss =
        weight - step * round_to_even(std::min<float>(std::max<float>(weight * inverse, kLeastNibble), kMostNibble));
    return miss * miss;
  };
  for (; weights.size() >= kLanes; weights = weights.subspan(kLanes)) {
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += error_of(weights[lane]);
  }
  for (const float weight : weights) sums[0] += error_of(weight);
  return std::accumulate(sums.begin(), sums.end(), 0.0f);
}

/// The multiple of `unit`, from `least` to `most` times, that is the best step.
float best_multiple(Span<const float> weights, float unit, int least, int most) {
  int best = most;
  float least_error = HUGE_VALF;
  for (int multiple = least; multiple <= most; ++multiple) {
    const float error = squared_error(weights, unit * static_cast<float>(multiple));
    if (error < least_error) best = multiple, least_error = error;
  }
  return static_cast<float>(best);
}

}  // namespace

WeightGrid fit_nibble_grid(const Tensor& weights, const WeightGrid& least, int32_t block) {
  WeightGrid grid{least.encoding, kMostNibble};
  grid.encoding.block = block;
  grid.encoding.four_bits = true;
  const int64_t depth = weights.shape().count_after(0);
  for (int64_t first = 0; float& scale : grid.encoding.scales) {
    const Span<const float> row = weights.values().subspan(std::exchange(first, first + depth), depth);
    if (block == 0) {
      constexpr int kFewestShares = 7, kShares = 16;  // Of the step that holds the largest weight.
      const float share = scale * static_cast<float>(least.limit) / kMostNibble / kShares;
      scale = share * best_multiple(row, share, kFewestShares, kShares);
    }
    // An i8 grid puts the largest weight at 127, so the top multiplier clips it a little: 7 x 16 is 112.
    for (int64_t at = 0; block != 0 && at < depth; at += block)
      grid.multipliers.push_back(best_multiple(row.subspan(at, block), scale, 1, kMostBlockMultiplier));
  }
  return grid;
}

}  // namespace hexport
