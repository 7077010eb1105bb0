#pragma once

#include "compiler/quant/weights.h"

namespace hexport {

/// Qualcomm's LPBQ: a weight is a code from -8 to 7, times a multiplier from 1 to 16 for each block of a channel's
/// inputs, times the channel's scale. The first two make an i8, so to all else these are ordinary 8-bit weights.
inline constexpr int kLeastBlockCode = -8, kMostBlockCode = 7, kMostMultiplier = 16;

/// Turns a channel-wise i8 grid, whose scales are the least allowed, into one of blocks, which must divide the inputs.
WeightGrid fit_block_grid(const Tensor& weights, const WeightGrid& least, int32_t block);

struct BlockFactors {
  Tensor codes;        ///< i8, of the weights' shape.
  Tensor multipliers;  ///< u8 [channels, blocks].
};

/// Takes apart i8 weights that were rounded to such a grid.
BlockFactors factor_blocks(const Tensor& weights, int32_t block);

}  // namespace hexport
