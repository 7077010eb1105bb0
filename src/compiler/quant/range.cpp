#include "compiler/quant/range.h"

#include "core/base/half.h"

namespace hexport {

bool Range::include(Span<const float> values) {
  // Four independent lanes let the compiler use vectors.
  using Lanes [[gnu::vector_size(16)]] = float;
  Lanes lows{}, highs{}, poison{};
  const auto take = [&](Lanes x) {
    lows = x < lows ? x : lows;
    highs = x > highs ? x : highs;
    poison = x == x ? poison : x;  // NOLINT(misc-redundant-expression): false for NaN.
  };
  size_t i = 0;
  for (; i + 4 <= values.size(); i += 4) take(Lanes{values[i], values[i + 1], values[i + 2], values[i + 3]});
  for (; i < values.size(); ++i) take(Lanes{values[i]});
  low = std::min({low, lows[0], lows[1], lows[2], lows[3]});
  high = std::max({high, highs[0], highs[1], highs[2], highs[3]});
  return poison[0] + poison[1] + poison[2] + poison[3] == 0;
}

Range range_of(const Encoding& encoding) {
  if (encoding.scales.empty()) return {-kMaxHalf, kMaxHalf};
  return {(encoding.lowest_code() - encoding.zero_point) * encoding.scale(),
          (encoding.highest_code() - encoding.zero_point) * encoding.scale()};
}

Tensor saturated(const Tensor& values, const Encoding& encoding) {
  if (!encoding) return values;
  Tensor held = values.clone();
  const Range range = range_of(encoding);
  for (float& x : held.writable()) x = std::clamp(x, range.low, range.high);
  return held;
}

Encoding fit_encoding(Range range, DType dtype) {
  Encoding encoding{dtype};
  if (dtype == DType::kF16) return encoding;
  const auto steps = static_cast<double>(encoding.highest_code() - encoding.lowest_code());
  const double scale = std::max(double{range.high} - range.low, kLeastSpan) / steps;
  encoding.scales = {static_cast<float>(scale)};
  encoding.zero_point = static_cast<int32_t>(encoding.lowest_code() + std::lround(-range.low / scale));
  return encoding;
}

Encoding fit_symmetric_encoding(Range range, DType dtype) {
  Encoding encoding{dtype};
  if (dtype == DType::kF16) return encoding;
  encoding.scales = {static_cast<float>(std::max<double>(range.magnitude(), kLeastSpan) / symmetric_limit(dtype))};
  encoding.zero_point = static_cast<int32_t>((encoding.lowest_code() + encoding.highest_code() + 1) / 2);
  return encoding;
}

}  // namespace hexport
