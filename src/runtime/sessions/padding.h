#pragma once

#include "support/common/tensor.h"

namespace hexport {

/// The same corner in another shape of that rank, with zeros where that is larger.
Tensor cut_or_padded(const Tensor& tensor, const Shape& shape);

/// The shape with this length on each axis that has a bit.
Shape with_length(Shape shape, uint8_t axes, int64_t length);

}  // namespace hexport
