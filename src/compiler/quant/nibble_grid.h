#pragma once

#include "compiler/ir/nibbles.h"
#include "compiler/quant/weights.h"

namespace hexport {

/// Turns a channel-wise i8 grid, whose scales are the least allowed, into one of 4 bits. With a `block`, which must
/// divide the inputs, it has multipliers. Each step is the one with the least squared error, which may clip the largest
/// weights for the sake of the others.
WeightGrid fit_nibble_grid(const Tensor& weights, const WeightGrid& least, int32_t block);

}  // namespace hexport
