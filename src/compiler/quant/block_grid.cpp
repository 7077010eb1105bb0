#include "compiler/quant/block_grid.h"

#include <cmath>
#include <numeric>

#include "support/common/failure.h"

namespace hexport {
namespace {

/// The multiplier with the least squared error, which may clip the largest weight for the sake of the others.
float best_multiplier(Span<const float> weights, float scale) {
  float best = 1, least_error = HUGE_VALF;
  for (int multiplier = 1; multiplier <= kMostMultiplier; ++multiplier) {
    const float step = scale * multiplier, inverse = 1 / step;
    float error = 0;
    for (const float weight : weights) {
      const float miss =
          weight - step * round_to_even(std::clamp<float>(weight * inverse, kLeastBlockCode, kMostBlockCode));
      error += miss * miss;
    }
    if (error < least_error) best = multiplier, least_error = error;
  }
  return best;
}

}  // namespace

WeightGrid fit_block_grid(const Tensor& weights, const WeightGrid& least, int32_t block) {
  WeightGrid grid{least.encoding, kMostBlockCode};
  grid.encoding.block = block;
  const int64_t blocks = weights.shape().count_after(0) / block;
  // An i8 grid puts the largest weight at 127, so the top multiplier clips it a little: 7 x 16 is 112.
  for (int64_t index = 0; index < weights.count() / block; ++index)
    grid.multipliers.push_back(
        best_multiplier(weights.values().subspan(index * block, block), grid.encoding.scales[index / blocks]));
  return grid;
}

BlockFactors factor_blocks(const Tensor& weights, int32_t block) {
  const int64_t channels = weights.shape()[0];
  BlockFactors factors{weights.clone(), Tensor({DType::kU8, {channels, weights.count() / channels / block}})};
  for (size_t index = 0; uint8_t& multiplier : factors.multipliers.writable<uint8_t>()) {
    const Span<int8_t> codes = factors.codes.writable<int8_t>().subspan(index++ * block, block);
    int common = 0;
    for (const int8_t code : codes) common = std::gcd(common, code);
    for (multiplier = kMostMultiplier; common % multiplier != 0;) --multiplier;
    for (int8_t& code : codes) code = static_cast<int8_t>(code / multiplier);
    if (std::ranges::min(codes) < kLeastBlockCode || std::ranges::max(codes) > kMostBlockCode)
      fail("weights that should have 4 bits in blocks of {} have more", block);
  }
  return factors;
}

}  // namespace hexport
