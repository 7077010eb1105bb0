#pragma once

#include "core/base/view.h"

namespace hexport {

/// Calls `visit(index)` for every index of `shape`, in row-major order.
template <class Visit>
void for_each_index(const Shape& shape, const Visit& visit) {
  Dims index = Dims::filled(shape.rank(), 0);
  for (int64_t left = shape.count(); left > 0; --left) {
    visit(static_cast<const Dims&>(index));
    for (int axis = shape.rank() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
  }
}

/// Strides beyond the index's rank are ignored.
constexpr int64_t offset_of(const Dims& index, const Dims& strides) {
  int64_t offset = 0;
  for (int axis = 0; axis < index.rank(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

/// The shape to which NumPy would broadcast both.
Result<Shape> broadcast(const Shape& a, const Shape& b);

bool broadcasts_to(const Shape& from, const Shape& to);

/// Strides with which an index into `to` reads a dense tensor of shape `from`: zero along the axes that repeat.
Dims broadcast_strides(const Shape& from, const Shape& to);

/// Fills `out` with the elements of its type that lie at `strides` (in elements) from `first`.
void copy_strided(const std::byte* first, const Dims& strides, MutableView out);

}  // namespace hexport
