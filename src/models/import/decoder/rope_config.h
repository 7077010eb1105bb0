#pragma once

#include "runtime/generation/rope.h"
#include "support/json/json.h"

namespace hexport {

/// The values of a configuration's `layer_types`.
inline constexpr const char *kFullLayer = "full_attention", *kSlidingLayer = "sliding_attention";

/// A family sets this key of its configuration if its blocks heed `partial_rotary_factor`.
inline constexpr const char* kMayTurnInPart = "may_turn_in_part";

/// All that a decoder's configuration says of positions: what the runtime needs, and what goes into the blocks.
struct RopeConfig : RopeSettings {
  explicit RopeConfig(const Settings& config);

  int64_t turned;            ///< How many of a head's first channels turn.
  float gain = 1;            ///< On those, in the queries and in the keys.
  std::vector<bool> slides;  ///< For each block; or empty, if none does.

 private:
  void read_scaling(const Settings& given, const Settings& config);
  void read_yarn(const Settings& given, float stretch);
  void read_long_rope(const Settings& given, float stretch);
  void read_window(const Settings& config);
};

/// Fails unless it is a finite number above 0.
float positive_in(const Settings& settings, const std::string& key, float fallback);

}  // namespace hexport
