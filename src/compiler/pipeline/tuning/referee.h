#pragma once

#include "compiler/ir/interpreter.h"
#include "compiler/pipeline/comparison.h"
#include "compiler/quant/dataset.h"

namespace hexport {

/// Holds back a quarter of the calibration data, and scores candidates on it against the float model. With fewer than
/// four samples there are none to spare, and it scores on those that were fitted to.
class Referee {
 public:
  using Runner = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

  /// With no data it makes some up, which shows only what goes badly wrong.
  Referee(const Component& model, const Dataset& data, const Machine& machine);

  bool has_real_data() const { return has_real_data_; }
  bool holds_some_out() const { return holds_some_out_; }

  const Component& model() const { return model_; }
  const Machine& machine() const { return machine_; }
  const Dataset& fitting() const { return fitting_; }
  const Dataset& held_out() const { return held_out_; }

  /// As many samples as a trial can afford: all for a tiny model, eight for a small one, one for a large. Time decides
  /// nothing, so that equal inputs give equal bundles.
  Dataset few(const Dataset& data) const { return spread(data, trial_size_); }

  size_t trial_size() const { return trial_size_; }

  /// Fewer still, for telling apart two candidates that differ little.
  size_t glance() const { return std::max<size_t>(trial_size_ / 4, 2); }

  Score score(const Runner& run) const { return score(run, held_out_.size); }
  Score score_on_few(const Runner& run) const { return score(run, trial_size_); }
  Score score(const Runner& run, size_t samples) const;

  /// The same for a graph that is quantized for the NPU. Much of simulating is serial, so each core takes a sample.
  Score simulate(const Graph& quantized, size_t samples) const;

  /// On other samples than those held out.
  Score score_on(const Dataset& data, const Runner& run) const;

 private:
  void hold_out(const Dataset& data);
  void make_up_data();
  void compare(const std::vector<Tensor>& actual, size_t sample, Comparison& comparison) const;

  const Component& model_;
  const Machine& machine_;
  bool has_real_data_;
  bool holds_some_out_ = false;
  Dataset fitting_;
  Dataset held_out_;
  size_t trial_size_;
  std::vector<Expected> expected_;
  Comparison yardstick_;  // It has seen how the outputs vary, and compared nothing yet.
};

}  // namespace hexport
