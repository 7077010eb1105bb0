#include "compiler/quant/weights.h"

#include <cmath>

#include "compiler/quant/range.h"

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
  const int64_t block = grid.encoding.block, depth = weights.shape().count_after(0);
  if (block == 0) return {grid.encoding.quantize(weights), grid.encoding, bias};
  Tensor codes = weights.clone();
  for (int64_t i = 0; float& code : codes.writable()) {
    const float multiplier = grid.multipliers[i / block], steps = code / grid.encoding.scales[i++ / depth] / multiplier;
    code = multiplier * std::clamp<float>(std::rint(steps), -grid.limit - 1, grid.limit);
  }
  return {codes.to(DType::kI8), grid.encoding, bias};
}

}  // namespace hexport
