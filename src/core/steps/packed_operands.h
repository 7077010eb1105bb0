#pragma once

// What PackedLinear and PackedConv do alike with their inputs. `shape` is that of the result before any quantizing.

#include "core/steps/packed.h"

namespace hexport::packed_input {

inline bool is_int8(Inputs in) { return in[kPanels].dtype == DType::kI8; }

/// Checks all inputs but x, for `groups` matrices of weights, each `terms` times over.
Status check_operands(Inputs in, const Shape& shape, int64_t depth, int64_t groups, int64_t terms = 1);

/// All of a product but its left side and its output. A quantized residual is left out too.
Product product_of(Inputs in, Activation activation, const Shape& shape);

// For references: one weight, and one element of the result from its sum of products.

double weight_at(Inputs in, int64_t group_columns, int64_t column, int64_t k);
float result_at(Inputs in, Activation activation, int64_t row, int64_t column, double sum);

}  // namespace hexport::packed_input
