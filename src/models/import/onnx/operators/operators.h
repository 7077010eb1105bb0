#pragma once

#include "models/import/onnx/operation.h"

namespace hexport::onnx {

/// Loops and recurrent layers are unrolled, which suits the tens or hundreds of steps that edge models take.
inline constexpr int64_t kMaxUnrolledSteps = 4096;

struct Operator {
  std::string_view name;  ///< With its domain, unless that is ONNX's own.
  Value (*import)(Operation&);
};

using Operators = Span<const Operator>;

/// Null if hexport lacks it.
const Operator* find_operator(std::string_view name);

// A file each.
Operators activation_operators();
Operators arithmetic_operators();
Operators attention_operators();
Operators constant_operators();
Operators control_operators();
Operators convolution_operators();
Operators einsum_operators();
Operators gather_operators();
Operators layout_operators();
Operators normalization_operators();
Operators pool_operators();
Operators product_operators();
Operators quantization_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();

}  // namespace hexport::onnx
