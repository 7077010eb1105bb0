#pragma once

#include "compiler/pipeline/npu_build.h"
#include "compiler/pipeline/target.h"
#include "compiler/pipeline/tuning/tuned.h"

namespace hexport {

/// What the user asked of the quantizer.
struct Goal {
  Target target;
  std::string precision;  ///< One of the target's, or "auto".
  std::optional<double> min_cosine;
  bool narrows = true;  ///< Whether activations may have 8 bits where the simulator says that the gate allows.

  /// What is aimed for: the user's gate if there is one, and otherwise what suits the model.
  Gate gate_for(const Component& model) const {
    return min_cosine ? Gate::at(*min_cosine) : Gate::usual(model, target.chip != nullptr);
  }
};

/// Whether the model's author has quantized its activations.
bool is_quantized(const Graph& graph);

/// For a compile with no data: fails if the precision cannot do without.
void require_data(const Component& model, const Goal& goal);

/// Quantizes the referee's model, and holds the result to the gate. `npu` is null for a CPU.
Tuned quantize_model(const Referee& referee, const Goal& goal, const NpuBuild* npu, Reporter& reporter);

}  // namespace hexport
