#pragma once

#include <vector>

#include "support/common/tensor.h"

namespace hexport {

/// How a target stores an f32 value: as f16, or as integer codes with real = (code - zero_point) * scale.
///
/// A quantized graph is still a graph of f32 values, each of which is rounded to its encoding. So passes, `infer` and
/// the interpreter need know nothing of quantization, and a change of encoding is just a Cast from f32 to f32.
struct Encoding {
  DType dtype = DType::kNone;
  std::vector<float> scales;  ///< One, or one for each entry of the first axis. None for f16.
  int32_t zero_point = 0;
  int32_t block = 0;       ///< If weights of 4 bits have multipliers, the inputs that share one.
  bool four_bits = false;  ///< Whether these i8 weights need only 4 bits (compiler/ir/nibbles.h).

  explicit operator bool() const { return dtype != DType::kNone; }
  bool per_channel() const { return scales.size() > 1; }
  float scale() const { return scales.front(); }

  /// The range of `dtype`.
  int64_t lowest_code() const;
  int64_t highest_code() const;

  /// f32 to `dtype`, rounding to nearest and saturating; and back.
  Tensor quantize(const Tensor& values) const;
  Tensor dequantize(const Tensor& codes) const;

  friend bool operator==(const Encoding&, const Encoding&) = default;
};

}  // namespace hexport
