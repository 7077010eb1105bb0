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

/// What another operator makes of these inputs, with the same attributes.
Value import_as(std::string_view name, const Operation& op, Values inputs);

/// Imports a node whose inputs' shapes, or whose own, may depend on the data. Fails if the operator cannot follow that.
Value import_with_lengths(const Operator& known, Operation& op);
[[noreturn]] void refuse_varying(const Operation& op, size_t input);

// A file each.
extern const Operators kActivationOperators;
extern const Operators kArithmeticOperators;
extern const Operators kAttentionOperators;
extern const Operators kChoiceOperators;
extern const Operators kConstantOperators;
extern const Operators kControlOperators;
extern const Operators kConvolutionOperators;
extern const Operators kEinsumOperators;
extern const Operators kFusedOperators;
extern const Operators kGatherOperators;
extern const Operators kIntegerOperators;
extern const Operators kLayoutOperators;
extern const Operators kNormalizationOperators;
extern const Operators kPoolOperators;
extern const Operators kProductOperators;
extern const Operators kQuantizationOperators;
extern const Operators kRecurrentOperators;
extern const Operators kReductionOperators;
extern const Operators kResizeOperators;
extern const Operators kRuntimeAttentionOperators;
extern const Operators kSamplingOperators;
extern const Operators kScatterOperators;
extern const Operators kSequenceOperators;
extern const Operators kSignalOperators;

}  // namespace hexport::onnx
