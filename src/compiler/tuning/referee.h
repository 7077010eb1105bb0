#pragma once

#include "compiler/comparison.h"
#include "graph/interpreter.h"
#include "quant/dataset.h"

namespace hexport {

/// Holds back a quarter of the calibration data, and scores candidates on it against the float model. With fewer than
/// four samples there are none to spare, and it scores on those that were fitted to.
class Referee {
 public:
  using Runner = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

  Referee(const SourceModel& model, const Dataset& data, const Machine& machine);

  const SourceModel& model() const { return model_; }
  const Machine& machine() const { return machine_; }
  const Dataset& fitting() const { return fitting_; }
  const Dataset& held_out() const { return held_out_; }

  /// As many samples as a trial can afford: eight for a small model, one for a large. Time decides nothing, so that
  /// equal inputs give equal bundles.
  Dataset few(const Dataset& data) const { return spread(data, trial_size_); }

  Score score(const Runner& run) const { return score(run, held_out_.size); }
  Score score_on_few(const Runner& run) const { return score(run, std::min(trial_size_, held_out_.size)); }

 private:
  Score score(const Runner& run, size_t samples) const;

  const SourceModel& model_;
  const Machine& machine_;
  Dataset fitting_;
  Dataset held_out_;
  size_t trial_size_;
  std::vector<std::vector<Tensor>> expected_;
};

}  // namespace hexport
