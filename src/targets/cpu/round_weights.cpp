#include "targets/cpu/round_weights.h"

#include <array>
#include <cmath>
#include <limits>

#include "kernels/layout.h"

namespace hexport::cpu {
namespace {

/// The depths that share a bound. Only those of a row's last groups can be fewer than four.
template <class Visit>
void for_each_group(int64_t depth, const Visit& visit) {
  for (int64_t first = 0; first < depth; first += kInt8DepthMultiple) {
    for (const auto& offsets : kGroupDepths) {
      std::array<int64_t, std::size(kGroupDepths[0])> depths{};
      size_t count = 0;
      for (const int offset : offsets) {
        if (first + offset < depth) depths[count++] = first + offset;
      }
      visit(Span<const int64_t>(depths.data(), count));
    }
  }
}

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
  for_each_group(std::ssize(weights), [&](Span<const int64_t> group) {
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

Int8Weights round_weights(const Tensor& weights, const Encoding& encoding) {
  const int64_t columns = weights.shape()[0], depth = weights.shape()[1];
  Int8Weights rounded{Tensor({DType::kI8, weights.shape()}), Tensor({DType::kF32, {columns}})};
  for (int64_t column = 0; column < columns; ++column) {
    const Span<const float> row = weights.values().subspan(column * depth, depth);
    int8_t* codes = &rounded.codes.writable<int8_t>()[column * depth];
    float& scale = rounded.scales.writable()[column] = bounded_scale(row);
    if (encoding.dtype == DType::kI8 && encoding.zero_point == 0) {
      constexpr float kRoundingSlack = 1.0001f;
      const float own = encoding.scales[encoding.per_channel() ? column : 0];
      if (scale <= own * kRoundingSlack) scale = own;
    }
    for (int64_t k = 0; k < depth; ++k) codes[k] = static_cast<int8_t>(round_to_even(row[k] / scale));
    for_each_group(depth, [&](Span<const int64_t> group) {
      for (const int sign : {1, -1}) enforce_bound(group, sign, row, scale, codes);
    });
  }
  return rounded;
}

WeightGrid bounded_grid(const Tensor& weights) {
  const int64_t columns = weights.shape()[0], depth = weights.shape()[1];
  WeightGrid grid{{DType::kI8}, INT8_MAX, std::vector<int>(depth), kMaxGroupTotal};
  for (int64_t column = 0; column < columns; ++column) {
    grid.encoding.scales.push_back(bounded_scale(weights.values().subspan(column * depth, depth)));
  }
  int number = 0;
  for_each_group(depth, [&](Span<const int64_t> group) {
    for (const int64_t k : group) grid.groups[k] = number;
    ++number;
  });
  return grid;
}

}  // namespace hexport::cpu
