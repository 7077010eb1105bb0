#pragma once

#include "models/import/onnx/operation.h"

namespace hexport::onnx {

/// How codes stand for values. The parameters are one for all, one for each entry of an axis, or one for each block of
/// entries along it.
struct Quantization {
  Value scale;
  Value zero_point;  ///< None for 0.
  int64_t axis = 1;
  int64_t block = 0;
};

/// From a scale at this input, and a zero point at the next.
inline Quantization quantization_at(const Operation& op, size_t scale, int64_t axis = 1) {
  return {op.input(scale), op.optional(scale + 1), axis};
}

/// To the type of the zero point, if there is one.
Value quantized(const Operation& op, Value x, const Quantization& how, DType dtype = DType::kU8);
Value dequantized(const Operation& op, Value codes, const Quantization& how);

/// What DynamicQuantizeLinear finds for x: u8, by the range of this very input.
Quantization dynamic_quantization(Value x);

inline Value rounded_dynamically(const Operation& op, Value x) {
  const Quantization how = dynamic_quantization(x);
  return dequantized(op, quantized(op, x, how), how);
}

}  // namespace hexport::onnx
