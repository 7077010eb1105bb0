#pragma once

// Arithmetic on the orders of Transposes.

#include <optional>

#include "core/base/shape.h"

namespace hexport {

/// `values` in this order. Of a shape, that is the transposed shape; of an order, the two Transposes as one.
Dims permuted(const Dims& values, const Dims& order);

Dims inverse(const Dims& order);

/// Whether the Transpose moves any element. One that only moves axes of extent 1 is a Reshape.
bool moves_elements(const Shape& shape, const Dims& order);

struct ReshapeThenTranspose {
  Shape shape;
  Dims order;
};

/// What does the same as transposing a tensor of shape `from` and then reshaping it to `to`. There is none if the
/// Reshape joins axes that were not neighbours before the Transpose.
std::optional<ReshapeThenTranspose> reshape_first(const Shape& from, const Dims& order, const Shape& to);

}  // namespace hexport
