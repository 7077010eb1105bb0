#include "support/common/tensor.h"

#include <algorithm>
#include <cmath>

#include "core/base/convert.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

Type validated(const Type& type) {
  if (const Status status = type.validate(); !status) check(status, to_string(type.shape));
  return type;
}

}  // namespace

Tensor::Tensor(const Type& type) : type_(validated(type)) {
  const auto memory = allocate_aligned(type.bytes());
  bytes_ = {memory, {memory.get(), type.bytes()}};
}

Tensor::Tensor(const Type& type, Bytes bytes) : type_(validated(type)), bytes_(std::move(bytes)) {
  if (bytes_.size() != type.bytes()) fail("{} needs {} bytes, not {}", to_string(type), type.bytes(), bytes_.size());
}

Tensor Tensor::filled(const Shape& shape, float value) {
  Tensor tensor({DType::kF32, shape});
  std::fill_n(tensor.writable().begin(), tensor.count(), value);
  return tensor;
}

Tensor Tensor::to(DType dtype) const {
  if (dtype == type_.dtype && reinterpret_cast<uintptr_t>(bytes_.data()) % size_of(dtype) == 0) return *this;
  Tensor converted({dtype, shape()});
  convert(view(), converted.mutable_view());
  return converted;
}

bool has_nan(Span<const float> values) {
  int found = 0;
  for (const float value : values) found |= static_cast<int>(std::isnan(value));  // With no way out, it is in vectors.
  return found != 0;
}

bool are_finite(Span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

bool holds_whole_numbers(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return true;
  const Tensor numbers = tensor.to(DType::kF64);
  return std::ranges::all_of(numbers.values<double>(), [](double value) { return value == std::floor(value); });
}

}  // namespace hexport
