#pragma once

#include "graph/encoding.h"

namespace hexport {

struct QuantizedTensor {
  Tensor codes;
  Encoding encoding;
};

struct QuantizedLayer {
  QuantizedTensor weights;
  QuantizedTensor bias;
};

/// Symmetric weights of `dtype`, with a scale for each output channel (the first axis), rounded to nearest; and the
/// bias, which may be absent, as i32 in steps of the input's scale times the channel's.
QuantizedLayer quantize_layer(const Tensor& weights, const Tensor& bias, float input_scale, DType dtype);

}  // namespace hexport
