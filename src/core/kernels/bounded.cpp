#include "core/kernels/bounded.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/arithmetic.h"

namespace hexport {
namespace {

/// Rounding may carry a group past its bound. This takes back the roundings that went furthest.
void enforce_bound(Span<const int64_t> group, int sign, Span<const float> weights, float scale, int8_t* codes) {
  int total = 0;
  for (const int64_t k : group) total += std::max(sign * codes[k], 0);
  const auto overshoot = [&](int64_t k) { return sign * codes[k] > 0 ? sign * (codes[k] - weights[k] / scale) : -1; };
  for (; total > kMaxGroupTotal; --total) codes[*std::ranges::max_element(group, {}, overshoot)] -= sign;
}

}  // namespace

float bounded_scale(Span<const float> weights) {
  double scale = std::numeric_limits<float>::min();
  for_each_bounded_group(std::ssize(weights), [&](Span<const int64_t> group) {
    double positive = 0, negative = 0, largest = 0;
    for (const int64_t k : group) {
      positive += std::max(weights[k], 0.0f);
      negative -= std::min(weights[k], 0.0f);
      largest = std::max<double>(largest, std::abs(weights[k]));
    }
    scale = std::max({scale, std::max(positive, negative) / kMaxGroupTotal, largest / INT8_MAX});
  });
  return static_cast<float>(scale);
}

void round_within_bound(Span<const float> weights, float scale, int8_t* codes) {
  for (size_t k = 0; k < weights.size(); ++k) codes[k] = static_cast<int8_t>(round_to_even(weights[k] / scale));
  for_each_bounded_group(std::ssize(weights), [&](Span<const int64_t> group) {
    for (const int sign : {1, -1}) enforce_bound(group, sign, weights, scale, codes);
  });
}

int32_t place_column(Span<const int8_t> codes, int8_t* first_word) {
  int32_t total = 0;
  for (size_t k = 0; k < codes.size(); ++k) {
    first_word[k / kWordBytes * kLineBytes + k % kWordBytes] = codes[k];
    total += codes[k];
  }
  return total;
}

}  // namespace hexport
