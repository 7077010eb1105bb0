#pragma once

#include <cmath>

#include "compiler/ir/encoding.h"

namespace hexport {

/// Stands in for a range with nothing but zero in it, since a scale must be positive.
inline constexpr double kLeastSpan = 1e-6;

/// The values that an encoding must hold. Zero is always among them, and always exact.
struct Range {
  float low = 0;
  float high = 0;

  bool finite() const { return std::isfinite(high - low); }
  float magnitude() const { return std::max(-low, high); }
  Range times(float factor) const { return {low * factor, high * factor}; }

  /// Widens the range to these values. Returns false if one of them is not a number.
  bool include(Span<const float> values);
};

inline Range intersection(Range a, Range b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }
inline Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

/// The largest code, either side of zero, that the NPU multiplies correctly as a product's second operand. With 16
/// bits it is 0x7F7F and not 0x7FFF: beyond that, results are off by up to 90 steps.
constexpr int64_t symmetric_limit(DType dtype) { return size_of(dtype) == 1 ? 127 : 0x7F7F; }

/// What an encoding can hold.
Range range_of(const Encoding& encoding);

/// The values, limited to what the encoding can hold if there is one.
Tensor saturated(const Tensor& values, const Encoding& encoding);

/// All codes of `dtype` over the range.
Encoding fit_encoding(Range range, DType dtype);

/// Zero in the middle of `dtype`, and the range within the symmetric limit.
Encoding fit_symmetric_encoding(Range range, DType dtype);

}  // namespace hexport
