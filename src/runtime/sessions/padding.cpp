#include "runtime/sessions/padding.h"

#include "core/ops/indexing.h"

namespace hexport {

Tensor cut_or_padded(const Tensor& tensor, const Shape& shape) {
  if (shape == tensor.shape()) return tensor;
  Tensor result({tensor.dtype(), shape});
  const MutableView out = result.mutable_view();
  std::fill_n(out.data, out.bytes(), std::byte{0});
  Shape common = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) common[axis] = std::min(shape[axis], tensor.shape()[axis]);
  const size_t size = size_of(out.dtype);
  const Dims from = tensor.shape().strides(), to = shape.strides();
  for_each_index(common.part(0, shape.rank() - 1), [&](const Dims& row) {
    std::copy_n(tensor.bytes().data() + offset_of(row, from) * size, common[-1] * size,
                out.data + offset_of(row, to) * size);
  });
  return result;
}

Shape with_length(Shape shape, uint8_t axes, int64_t length) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if ((axes >> axis & 1) != 0) shape[axis] = length;
  }
  return shape;
}

}  // namespace hexport
