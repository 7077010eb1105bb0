#include "compiler/targets/cpu/round_weights.h"

namespace hexport::cpu {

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
    round_within_bound(row, scale, codes);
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
  for_each_bounded_group(depth, [&](Span<const int64_t> group) {
    for (const int64_t k : group) grid.groups[k] = number;
    ++number;
  });
  return grid;
}

}  // namespace hexport::cpu
