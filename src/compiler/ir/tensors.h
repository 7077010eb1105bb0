#pragma once

#include "support/common/tensor.h"

namespace hexport {

Tensor zeros(const Type& type);

/// f32 [size, size].
Tensor identity_matrix(int64_t size);

/// Where `marks` has this value, as i32.
Tensor indices_of(const std::vector<float>& marks, float mark);

/// Some entries of the first axis. They are not copied, so mapped weights stay mapped.
Tensor rows_of(const Tensor& tensor, int64_t first, int64_t count);

}  // namespace hexport
