#pragma once

#include "compiler/targets/cpu/round_weights.h"

namespace hexport::cpu {

/// The inputs kPanels and kScales of a packed step (core/steps/packed.h).
struct PackedWeights {
  Tensor panels;
  Tensor scales;  ///< Absent for f32.
};

/// Packs weights [columns, depth], whose columns divide into `groups`.
PackedWeights pack(const Tensor& weights, int64_t groups);
PackedWeights pack(const Int8Weights& weights, int64_t groups);

}  // namespace hexport::cpu
