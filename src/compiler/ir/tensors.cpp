#include "compiler/ir/tensors.h"

#include <algorithm>

namespace hexport {

Tensor zeros(const Type& type) {
  Tensor tensor(type);
  std::fill_n(tensor.mutable_view().data, type.bytes(), std::byte{0});
  return tensor;
}

Tensor identity_matrix(int64_t size) {
  Tensor identity = Tensor::filled({size, size}, 0);
  for (int64_t i = 0; i < size; ++i) identity.writable()[i * size + i] = 1;
  return identity;
}

Tensor indices_of(const std::vector<float>& marks, float mark) {
  std::vector<int32_t> found;
  for (int32_t index = 0; index < std::ssize(marks); ++index) {
    if (marks[index] == mark) found.push_back(index);
  }
  return Tensor::of({std::ssize(found)}, found);
}

Tensor rows_of(const Tensor& tensor, int64_t first, int64_t count) {
  const size_t row_bytes = tensor.shape().count_after(0) * size_of(tensor.dtype());
  return {{tensor.dtype(), tensor.shape().with(0, count)}, tensor.bytes().part(first * row_bytes, count * row_bytes)};
}

}  // namespace hexport
