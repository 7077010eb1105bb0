#pragma once

#include "support/common/tensor.h"

namespace hexport {

inline constexpr int64_t kMaxHeadSize = 1024;  ///< Four times the largest in use.

/// What configurations call the one kind of scaling that there is.
inline constexpr const char* kRopeScaling = "llama3";

/// How a decoder turns its queries and keys by their positions.
struct RopeSettings {
  int64_t head_size = 0;
  float theta = 10000;

  /// Llama 3's scaling, if `factor` is not 1. A pair of channels that turns fewer than `low_turns` times in the
  /// original context is slowed by the factor, one that turns more than `high_turns` times is left alone, and between
  /// is a blend.
  float factor = 1;
  float low_turns = 1;
  float high_turns = 4;
  int64_t original_context = 8192;

  /// Radians a position, for each pair of a head's channels.
  std::vector<float> frequencies() const;
};

/// For the positions from `first`, each [count, head_size / 2 * copies]. The Rope op takes two copies side by side.
struct RopeAngles {
  RopeAngles(const RopeSettings& settings, int64_t first, int64_t count, int64_t copies);

  Tensor cos, sin;
};

}  // namespace hexport
