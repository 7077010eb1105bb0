#pragma once

#include <optional>

#include "runtime/train/examples.h"
#include "runtime/train/scaling.h"

namespace hexport::train {

/// The loss, on the examples' answers. Quantities are learned scaled, each output counting alike.
class Objective {
 public:
  Objective(const Examples& examples, Span<const int64_t> training, const Kernels& kernels);

  /// Adds the loss and the correctness of each row's outputs to `totals`, and replaces those by the derivatives of the
  /// batch's mean loss.
  void differentiate(Span<const int64_t> rows, float* outputs, FitScore& totals) const;

  /// The loss of knowing nothing: of even odds, or of always giving the mean.
  double loss_of_guessing() const;

  /// Makes the last layer give the units of `y`.
  void unscale(Layer& last) const;

 private:
  void cross_entropy(int64_t row, float* logits, FitScore& totals) const;
  void squared_error(int64_t row, float* outputs, float* scaled_targets, FitScore& totals) const;

  const Examples& examples_;
  const Kernels& kernels_;
  std::optional<Scaling> scaling_;
};

}  // namespace hexport::train
