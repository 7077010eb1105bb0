#include "compiler/ir/encoding.h"

#include <algorithm>

namespace hexport {
namespace {

bool is_unsigned(DType dtype) { return dtype == DType::kU8 || dtype == DType::kU16; }

}  // namespace

int64_t Encoding::lowest_code() const { return is_unsigned(dtype) ? 0 : -(int64_t{1} << (8 * size_of(dtype) - 1)); }

int64_t Encoding::highest_code() const { return lowest_code() + (int64_t{1} << (8 * size_of(dtype))) - 1; }

Tensor Encoding::quantize(const Tensor& values) const {
  if (scales.empty()) return values.to(dtype);
  Tensor codes({DType::kI32, values.shape()});
  const Span<const float> from = values.values();
  const Span<int32_t> to = codes.writable<int32_t>();
  const size_t width = from.size() / scales.size();
  const auto lowest = static_cast<double>(lowest_code() - zero_point),
             highest = static_cast<double>(highest_code() - zero_point);
  constexpr double kRounder = 0x1.8p52;  // Adding it rounds to even, as `rint` does, but in vectors on any CPU.
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    const double scale = scales[channel], zero = zero_point;
    std::ranges::transform(
        from.subspan(channel * width, width), to.subspan(channel * width).begin(), [=](double value) {
          return static_cast<int32_t>(std::min(highest, std::max(lowest, value / scale)) + kRounder - kRounder + zero);
        });
  }
  return codes.to(dtype);
}

Tensor Encoding::dequantize(const Tensor& codes) const {
  Tensor values = codes.to(DType::kF32);
  const Span<float> x = values.writable();
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    const size_t width = x.size() / scales.size();
    for (float& value : x.subspan(channel * width, width)) value = (value - zero_point) * scales[channel];
  }
  return values;
}

}  // namespace hexport
