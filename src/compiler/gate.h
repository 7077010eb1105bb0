#pragma once

#include "compiler/comparison.h"

namespace hexport {

/// The least agreement with the float model that will do.
struct Gate {
  double cosine = 0;  ///< For each output's mean, the class token and the patches apart.
  double top1 = 0;

  /// The user's cosine if there is one, and otherwise what suits the model.
  static Gate of(const SourceModel& model, std::optional<double> min_cosine);

  /// What falls short, in words; nothing if the gate is met.
  std::optional<std::string> shortfall(const Score& score) const;

  /// Whether it is met by two standard errors, so that other inputs will meet it too.
  bool is_safely_met(const Score& score) const;
};

}  // namespace hexport
