#pragma once

#include "compiler/pipeline/tuning/choices.h"
#include "compiler/targets/htp/quantize.h"

namespace hexport {

/// A model made ready for one precision: rewritten, legalized and calibrated. From there it quantizes quickly, in that
/// precision or in any mix.
class NpuQuantizer {
 public:
  /// With `may_narrow` it also gathers what 8-bit activations need.
  NpuQuantizer(const Referee& referee, const htp::Precision& precision, const NpuBuild& npu, bool may_narrow,
               Reporter& reporter);

  const Graph& float_graph() const { return legal_; }
  const Recipe& recipe() const { return recipe_; }
  const htp::Formulation& formulation() const { return formulation_; }

  /// Whether the NPU takes the exponential of a value that calibration saw above 1.
  bool has_growing_exponential() const;

  /// With a precision for each node of the float graph.
  Graph quantize(const std::vector<htp::Precision>& precisions);
  Graph quantize(const htp::Precision& precision);

  /// Simulated on the held-out data, or on a few of it.
  Score score(const Graph& quantized) const { return referee_.score(simulator_of(quantized)); }
  Score score_on_few(const Graph& quantized) const { return referee_.score_on_few(simulator_of(quantized)); }

  Referee::Runner simulator_of(const Graph& quantized) const;

 private:
  double trial(const Graph& graph, const htp::Precision& precision) const;
  RoundedLayer round(NodeId layer, const WeightGrid& grid);

  const Referee& referee_;
  const qnn::Chip& chip_;
  htp::Formulation formulation_;
  Graph legal_;
  Recipe recipe_;
  Statistics statistics_;
  FittedRanges ranges_;
  std::map<NodeId, RoundedLayer> rounded_;
};

}  // namespace hexport
