#pragma once

#include <algorithm>
#include <cmath>

#include "support/common/tensor.h"

namespace hexport {

inline bool holds_whole_numbers(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return true;
  const Tensor numbers = tensor.to(DType::kF64);
  return std::ranges::all_of(numbers.values<double>(), [](double value) { return value == std::floor(value); });
}

}  // namespace hexport
