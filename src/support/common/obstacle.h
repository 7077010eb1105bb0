#pragma once

#include <string>

namespace hexport {

/// One thing that stands between a model and its target.
struct Obstacle {
  std::string node;
  std::string op;
  std::string reason;
  std::string remedy;
  bool can_fall_back = false;  ///< Whether the CPU can run the node in the NPU's stead.
};

}  // namespace hexport
