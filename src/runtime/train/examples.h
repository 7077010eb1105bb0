#pragma once

#include <vector>

#include "runtime/train/fit.h"
#include "runtime/train/random.h"

namespace hexport::train {

/// What there is to learn from, checked.
struct Examples {
  /// Fails, saying where, for anything but finite numbers and an answer for each example.
  Examples(const Tensor& x, const Tensor& y, const FitOptions& options);

  int64_t count() const { return features.shape()[0]; }

  Loss loss;
  Shape shape;                   ///< Of one example.
  Tensor features;               ///< f32 [examples, features]
  std::vector<int64_t> classes;  ///< For cross-entropy.
  Tensor targets;                ///< For squared error: f32 [examples, outputs].
  int64_t outputs = 0;
};

struct Split {
  std::vector<int64_t> training, validation;
};

/// Holds out that share of each class, as nearly as can be, but never the whole of one.
Split split(const Examples& examples, double share, Random& random);

}  // namespace hexport::train
