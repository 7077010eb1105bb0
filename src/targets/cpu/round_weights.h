#pragma once

#include "support/tensor.h"

namespace hexport::cpu {

/// Weights [columns, depth] as codes times a scale for each column. The codes keep to kMaxGroupTotal
/// (kernels/layout.h), however they were chosen.
struct Int8Weights {
  Tensor codes;   ///< i8 [columns, depth]
  Tensor scales;  ///< f32 [columns]
};

/// Rounds finite f32 weights [columns, depth] to the nearest codes within the bound. It needs no data.
Int8Weights round_weights(const Tensor& weights);

}  // namespace hexport::cpu
