#include "runtime/generation/npu_codes.h"

#include <cmath>
#include <cstring>

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {

using qnn::TensorSpec;

void expect_tensor(const TensorSpec& tensor, bool holds) {
  if (!holds) fail("the NPU's tensor '{}' is {}, which does not suit this model", tensor.name, to_string(tensor.shape));
}

DType code_type(const TensorSpec& tensor) {
  const DType dtype = qnn::dtype_of(tensor.data_type);
  if (tensor.scales.size() != 1 || (dtype != DType::kU8 && dtype != DType::kU16))
    fail("the NPU's tensor '{}' is not in unsigned fixed point of 8 or 16 bits", tensor.name);
  return dtype;
}

Tensor codes_for(const TensorSpec& tensor, Tensor values, CodeRounding rounding) {
  expect_tensor(tensor, values.count() == tensor.shape.count());
  const DType dtype = code_type(tensor);
  const double highest = dtype == DType::kU8 ? UINT8_MAX : UINT16_MAX;
  const double offset = tensor.zero_point + (rounding == CodeRounding::kNearest ? 0.5 : 0);
  for (float& x : values.writable())
    x = static_cast<float>(std::clamp(std::floor(double{x} / tensor.scales[0] + offset), 0.0, highest));
  return values.to(dtype);
}

/// The highest code lets a token be seen and the lowest hides it, whether a graph adds the mask or selects by it.
Tensor mask_codes(const TensorSpec& mask, int64_t width, int64_t first, int64_t past, int64_t window) {
  const int64_t columns = mask.shape.count() / width, slots = columns - width;
  expect_tensor(mask, columns * width == mask.shape.count() && first >= 0 && first + past <= slots);
  Tensor codes({code_type(mask), {width, columns}});
  const auto fill = [&](int64_t start, int64_t count, int byte) {
    std::memset(codes.mutable_view().data + start * size_of(codes.dtype()), byte, count * size_of(codes.dtype()));
  };
  fill(0, codes.count(), 0);
  for (int64_t row = 0; row < width; ++row) {
    const int64_t fresh = std::min(row + 1, window), older = std::min(past, window - fresh);
    fill(row * columns + first + past - older, older, UINT8_MAX);
    fill(row * columns + slots + row + 1 - fresh, fresh, UINT8_MAX);
  }
  return codes;
}

Tensor row_of_codes(const TensorSpec& tensor, const Tensor& codes, int64_t row, int64_t count) {
  expect_tensor(tensor, tensor.shape.rank() > 0 && tensor.shape[-1] == count && tensor.shape.rows() > row);
  const Type line{codes.dtype(), {count}};
  Tensor numbers = Tensor(line, codes.bytes().part(row * line.bytes(), line.bytes())).to(DType::kF32);
  for (float& x : numbers.writable()) x = (x - tensor.zero_point) * tensor.scales[0];
  return numbers;
}

}  // namespace hexport
