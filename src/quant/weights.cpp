#include "quant/weights.h"

#include <cmath>

#include "quant/range.h"

namespace hexport {

QuantizedLayer quantize_layer(const Tensor& weights, const Tensor& bias, float input_scale, DType dtype) {
  constexpr float kLargestBiasCode = 0x1p30f;  // Half of i32, which leaves room for the products.
  const int64_t channels = weights.shape()[0], depth = weights.count() / channels;
  const Tensor offsets = bias.present() ? bias : Tensor::filled({channels}, 0);

  Encoding encoding{dtype}, bias_encoding{DType::kI32};
  for (int64_t channel = 0; channel < channels; ++channel) {
    Range range;
    range.include(weights.values().subspan(channel * depth, depth));
    // A channel with tiny weights and an ordinary bias takes a coarser scale, or its bias would saturate.
    const float least = std::abs(offsets.values()[channel]) / kLargestBiasCode / input_scale;
    encoding.scales.push_back(std::max(fit_symmetric_encoding(range, dtype).scale(), least));
    bias_encoding.scales.push_back(encoding.scales.back() * input_scale);
  }
  return {{encoding.quantize(weights), encoding}, {bias_encoding.quantize(offsets), bias_encoding}};
}

}  // namespace hexport
