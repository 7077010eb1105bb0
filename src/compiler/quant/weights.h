#pragma once

#include "compiler/ir/encoding.h"

namespace hexport {

/// The values that a layer's weights may take: symmetric, with a scale for each output channel (the first axis).
struct WeightGrid {
  Encoding encoding;
  int64_t limit = 0;  ///< The largest code, either side of zero. With 4 bits, the lowest is one more below.

  /// Optionally, for each input, a group whose positive codes may total at most `group_limit`, as may its negative
  /// ones.
  std::vector<int> groups;
  int group_limit = 0;

  /// If the encoding has blocks, [channel][block]. Codes are then these times a number within the limits.
  std::vector<float> multipliers;
};

/// The finest grid that holds the weights. The bias is to be i32, in steps of the input's scale times the channel's.
/// No scale is below `least_scale`.
WeightGrid fit_grid(const Tensor& weights, const Tensor& bias, float input_scale, DType dtype, float least_scale = 0);

struct FloatLayer {
  Tensor weights, bias;
};

struct RoundedLayer {
  Tensor codes;
  Encoding encoding;
  Tensor bias;            ///< Still f32.
  float error_share = 1;  ///< Of the squared error that rounding to nearest would leave in the layer's results.
};

RoundedLayer round_to_nearest(const Tensor& weights, const Tensor& bias, const WeightGrid& grid);

}  // namespace hexport
