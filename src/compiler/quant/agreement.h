#pragma once

#include <vector>

#include "support/common/tensor.h"

namespace hexport {

/// The cosine between each row (along the last axis) of two f32 tensors of one shape. It is 1 for two rows of zeros,
/// and 0 where only one is zeros or either is not finite.
std::vector<double> row_cosines(const Tensor& actual, const Tensor& expected);

}  // namespace hexport
