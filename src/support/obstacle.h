#pragma once

#include <string>

namespace hexport {

/// One thing that stands between a model and its target.
struct Obstacle {
  std::string node;
  std::string op;
  std::string reason;
  std::string remedy;
};

}  // namespace hexport
