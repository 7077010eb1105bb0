#pragma once

#include "compiler/quant/weights.h"
#include "core/kernels/bounded.h"

namespace hexport::cpu {

/// Weights [columns, depth] as codes times a scale for each column. The codes keep to kMaxGroupTotal
/// (core/kernels/layout.h), however they were chosen.
struct Int8Weights {
  Tensor codes;   ///< i8 [columns, depth]
  Tensor scales;  ///< f32 [columns]
};

/// Rounds finite f32 weights [columns, depth] to the nearest codes within the bound. It needs no data. Weights that
/// already have an encoding keep its scales, if its codes are within the bound.
Int8Weights round_weights(const Tensor& weights, const Encoding& encoding = {});

/// The same scales and the bound, for rounding that has data to go by.
WeightGrid bounded_grid(const Tensor& weights);

}  // namespace hexport::cpu
