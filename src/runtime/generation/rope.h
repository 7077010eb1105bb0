#pragma once

#include "support/common/tensor.h"

namespace hexport {

inline constexpr int64_t kMaxHeadSize = 1024;  ///< Four times the largest in use.

/// What configurations call the one kind of scaling that Genie is told of.
inline constexpr const char* kRopeScaling = "llama3";

/// How a decoder turns its queries and keys by their positions, and how far back they reach.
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

  /// Other kinds of scaling, as a factor on each pair's frequency; or empty. A pair with 0 does not turn. LongRoPE
  /// takes the second list for the whole of a text, once that is longer than the original context.
  std::vector<float> speeds, long_speeds;

  /// Local blocks see only so many tokens. Unless `local_theta` is 0, they turn by that, with no scaling.
  int64_t window = 0;
  float local_theta = 0;

  /// Radians a position, for each pair of a head's channels.
  std::vector<float> frequencies() const;

  RopeSettings for_length(int64_t tokens) const;

  /// Whether the base and Llama 3's scaling tell all of it.
  bool is_plain() const { return speeds.empty() && window == 0; }
};

/// For the positions from `first`, each [count, head_size / 2 * copies]. The Rope op takes two copies side by side.
struct RopeAngles {
  RopeAngles(const RopeSettings& settings, int64_t first, int64_t count, int64_t copies);

  Tensor cos, sin;
  Tensor local_cos, local_sin;  ///< The same two, unless local blocks have a base of their own.
  int64_t window;
};

}  // namespace hexport
