#include "compiler/quant/weights.h"

#include <cmath>

#include "compiler/quant/range.h"
#include "core/base/arithmetic.h"

namespace hexport {

WeightGrid fit_grid(const Tensor& weights, const Tensor& bias, float input_scale, DType dtype, float least_scale) {
  constexpr float kLargestBiasCode = 0x1p30f;  // Half of i32, which leaves room for the products.
  const int64_t channels = weights.shape()[0], depth = weights.count() / channels;
  WeightGrid grid{{dtype}, symmetric_limit(dtype)};
  for (int64_t channel = 0; channel < channels; ++channel) {
    Range range;
    range.include(weights.values().subspan(channel * depth, depth));
    // A channel with tiny weights and an ordinary bias takes a coarser scale, or its bias would saturate.
    const float least = std::abs(bias.values()[channel]) / kLargestBiasCode / input_scale;
    grid.encoding.scales.push_back(std::max({fit_symmetric_encoding(range, dtype).scale(), least, least_scale}));
  }
  return grid;
}

RoundedLayer round_to_nearest(const Tensor& weights, const Tensor& bias, const WeightGrid& grid) {
  if (!grid.encoding.four_bits) return {grid.encoding.quantize(weights), grid.encoding, bias};
  const int64_t depth = weights.shape().count_after(0), block = grid.encoding.block != 0 ? grid.encoding.block : depth;
  const auto limit = static_cast<float>(grid.limit);
  Tensor codes({DType::kI8, weights.shape()});
  for (int64_t first = 0; first < weights.count(); first += block) {
    const float multiplier = grid.multipliers.empty() ? 1 : grid.multipliers[first / block];
    const float step = grid.encoding.scales[first / depth] * multiplier;
    std::ranges::transform(weights.values().subspan(first, block), &codes.writable<int8_t>()[first], [=](float weight) {
      return static_cast<int8_t>(multiplier * round_to_even(std::clamp(weight / step, -limit - 1, limit)));
    });
  }
  return {codes, grid.encoding, bias};
}

}  // namespace hexport
