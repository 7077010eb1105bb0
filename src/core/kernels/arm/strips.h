#pragma once

// The int8 product is all that differs between Arm's instruction sets. Each has its functions for it in a source file
// that alone is compiled with those instructions.

#include "core/kernels/generic/tile.h"

namespace hexport::arm {

/// Sets the sums of some quantized rows times at most kBlockColumns columns, whose codes add up to `totals`.
using MultiplyStrip = void(const generic::Tiles& tiles, int64_t rows, int64_t columns, const float* totals);

MultiplyStrip multiply_by_widening, multiply_by_dots, multiply_by_matrices;

/// Products of one row, and depthwise ones, where there is a dot product.
void multiply_int8_row_by_dots(const Product& product);
void multiply_int4_row_by_dots(const Product& product);
void sum_depthwise_by_dots(const DepthwiseWords& words, const SumsTaker& taker);

/// The most rows that each takes. Widening needs so many registers for its products that half as many sums fit.
inline constexpr int kWideningRows = 6, kDotRows = 12, kMatrixRows = 12;

/// A turn of the inner loop takes this many words of the depth, and half a panel's columns.
inline constexpr int kTurnWords = 2;

}  // namespace hexport::arm
