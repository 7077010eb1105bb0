#pragma once

// The integer kernels for Helium, the vectors of Cortex-M55 and M85. Its floats flush what is subnormal to zero, and so
// would not give the bits that other CPUs do.

#ifdef __ARM_FEATURE_MVE

#include "core/kernels/generic/tile.h"

namespace hexport::cortex_m {

/// Sets the sums of one row, for at least so many columns, whose codes add up to `totals`.
void sum_row_by_helium(const generic::Tiles& tiles, int64_t columns, const float* totals);

void stack_rows_by_helium(const std::byte* const* rows, int64_t count, std::byte* words);
void sum_depthwise_by_helium(const DepthwiseWords& words, const SumsTaker& taker);

}  // namespace hexport::cortex_m

#endif
