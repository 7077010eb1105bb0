#pragma once

#include "compiler/npu_build.h"
#include "compiler/target.h"
#include "compiler/tuning/tuned.h"

namespace hexport {

/// What the user asked of the quantizer.
struct Goal {
  Target target;
  std::string precision;  ///< One of the target's, or "auto".
  std::optional<double> min_cosine;

  /// Whether a missed gate is an error, and not just a warning.
  bool is_strict() const { return min_cosine || (precision == "auto" && target.chip != nullptr); }
};

/// Quantizes with whatever data there is, and holds the result to the gate. `npu` is null for a CPU.
Tuned quantize_model(const SourceModel& model, const Dataset& data, const Goal& goal, const NpuBuild* npu,
                     const Machine& machine, Reporter& reporter);

}  // namespace hexport
