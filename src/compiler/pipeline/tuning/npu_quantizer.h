#pragma once

#include "compiler/pipeline/tuning/choices.h"
#include "compiler/pipeline/tuning/tuned.h"
#include "compiler/targets/htp/quantize.h"

namespace hexport {

/// A model made ready for one design: rewritten, legalized and calibrated. From there it quantizes quickly, in that
/// design's precisions or in any others.
class NpuQuantizer {
 public:
  /// With `may_narrow` it also gathers what 8-bit activations need.
  NpuQuantizer(const Referee& referee, const Design& design, const qnn::Chip& chip, bool may_narrow,
               Reporter& reporter);

  const Graph& float_graph() const { return legal_; }
  const htp::Formulation& formulation() const { return formulation_; }

  /// Whether the NPU takes the exponential of a value that calibration saw above 1.
  bool has_growing_exponential() const;

  /// With a precision for each node of the float graph.
  Graph quantize(const std::vector<htp::Precision>& precisions);
  Graph quantize(const htp::Mix& mix) { return quantize(mix.precisions_for(legal_)); }

  /// Simulated on the held-out data, or on a few of it.
  Score score(const Graph& quantized) const { return referee_.simulate(quantized, SIZE_MAX); }
  Score score_on_few(const Graph& quantized) const { return referee_.simulate(quantized, referee_.trial_size()); }
  Score score_at_a_glance(const Graph& quantized) const { return referee_.simulate(quantized, referee_.glance()); }

  /// With its score.
  Tuned tune(const std::vector<htp::Precision>& precisions, std::string name);
  Tuned tune(const htp::Mix& mix);

  Referee::Runner simulator_of(const Graph& quantized) const;

 private:
  double trial(const Graph& graph, const htp::Mix& mix) const;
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
