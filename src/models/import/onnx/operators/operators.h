#pragma once

#include "models/import/onnx/operation.h"

namespace hexport::onnx {

/// Loops and recurrent layers are unrolled, which suits the tens or hundreds of steps that edge models take.
inline constexpr int64_t kMaxUnrolledSteps = 4096;

struct Operator {
  std::string_view name;  ///< With its domain, unless that is ONNX's own.
  Value (*import)(Operation&);
};

using Operators = std::initializer_list<Operator>;

/// Null if hexport lacks it.
const Operator* find_operator(std::string_view name);

// A file each.
extern const Operators kActivationOperators;
extern const Operators kArithmeticOperators;
extern const Operators kAttentionOperators;
extern const Operators kConstantOperators;
extern const Operators kControlOperators;
extern const Operators kConvolutionOperators;
extern const Operators kEinsumOperators;
extern const Operators kGatherOperators;
extern const Operators kLayoutOperators;
extern const Operators kNormalizationOperators;
extern const Operators kPoolOperators;
extern const Operators kProductOperators;
extern const Operators kQuantizationOperators;
extern const Operators kRecurrentOperators;
extern const Operators kReductionOperators;
extern const Operators kResizeOperators;
extern const Operators kSamplingOperators;

}  // namespace hexport::onnx
