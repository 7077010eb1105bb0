#pragma once

#include <cmath>
#include <random>
#include <vector>

#include "support/common/tensor.h"

namespace hexport {

/// Seeded Gaussian tensors.
class Noise {
 public:
  explicit Noise(unsigned seed = 1) : generator_(seed) {}

  Tensor operator()(const Shape& shape, float deviation = 1, float mean = 0) {
    Tensor tensor({DType::kF32, shape});
    std::normal_distribution<float> normal(mean, deviation);
    for (float& value : tensor.writable()) value = normal(generator_);
    return tensor;
  }

 private:
  std::mt19937 generator_;
};

inline std::vector<float> values_of(const Tensor& tensor) {
  const Tensor floats = tensor.to(DType::kF32);
  return {floats.values().begin(), floats.values().end()};
}

/// |actual - expected| / |expected| in the L2 norm; infinite if the shapes differ.
inline double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return HUGE_VAL;
  const std::vector<float> a = values_of(actual), b = values_of(expected);
  double error = 0, norm = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    error += (double{a[i]} - b[i]) * (double{a[i]} - b[i]);
    norm += double{b[i]} * b[i];
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

}  // namespace hexport
