#pragma once

#include "support/common/failure.h"

namespace hexport::jinja {

/// Counts a level of a recursive descent for as long as it lives, and fails before the stack would.
class Level {
 public:
  Level(int& depth, int limit, std::string_view of_what) : depth_(depth) {
    if (++depth_ > limit) fail("it exceeds the limit of {} levels of {}", limit, of_what);
  }
  ~Level() { --depth_; }
  Level(const Level&) = delete;

 private:
  int& depth_;
};

}  // namespace hexport::jinja
