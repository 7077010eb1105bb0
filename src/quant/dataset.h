#pragma once

#include <functional>
#include <vector>

#include "support/tensor.h"

namespace hexport {

/// Inputs for a graph. They are loaded one at a time, so memory does not grow with their number.
struct Dataset {
  size_t size = 0;
  std::function<std::vector<Tensor>(size_t index)> load;
};

}  // namespace hexport
