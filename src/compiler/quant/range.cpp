#include "compiler/quant/range.h"

#include <cstring>

#include "core/base/half.h"

namespace hexport {

bool Range::include(Span<const float> values) {
  using Lanes [[gnu::vector_size(16)]] = float;
  Lanes lows{}, highs{};
  decltype(lows == highs) not_numbers{};
  const auto least = [](Lanes a, Lanes b) { return a < b ? a : b; };
  const auto most = [](Lanes a, Lanes b) { return a > b ? a : b; };
  const auto check = [&](Lanes x) { not_numbers |= x != x; };  // NOLINT(misc-redundant-expression): true for NaN.
  size_t i = 0;
  for (Lanes x[4]; i + 16 <= values.size(); i += 16) {  // In pairs, so that one step need not wait for the last.
    std::memcpy(x, &values[i], sizeof x);
    lows = least(least(least(x[0], x[1]), least(x[2], x[3])), lows);
    highs = most(most(most(x[0], x[1]), most(x[2], x[3])), highs);
    std::ranges::for_each(x, check);
  }
  for (; i < values.size(); ++i) {
    const Lanes x{values[i]};
    lows = least(x, lows), highs = most(x, highs), check(x);
  }
  low = std::min({low, lows[0], lows[1], lows[2], lows[3]});
  high = std::max({high, highs[0], highs[1], highs[2], highs[3]});
  return (not_numbers[0] | not_numbers[1] | not_numbers[2] | not_numbers[3]) == 0;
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
