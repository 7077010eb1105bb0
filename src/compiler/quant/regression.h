#pragma once

#include "compiler/quant/covariance.h"
#include "compiler/quant/weights.h"

namespace hexport {

/// Finds the layer that best predicts some targets from some inputs, by ridge regression.
class Regression {
 public:
  /// Takes in rows of both. The inputs must be those that `solve`'s covariance has seen.
  void add(const Tensor& inputs, const Tensor& targets, const Machine& machine);

  FloatLayer solve(const Covariance& inputs, const Machine& machine) &&;

 private:
  Tensor products_;  // [inputs, targets].
  std::vector<float> sums_;
};

/// The layer that gives of x what this one gives of x + drift(x).
FloatLayer after_drift(const FloatLayer& layer, const FloatLayer& drift, const Machine& machine);

}  // namespace hexport
