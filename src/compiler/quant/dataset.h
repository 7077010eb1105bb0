#pragma once

#include <functional>
#include <vector>

#include "support/common/tensor.h"

namespace hexport {

/// Inputs for a graph. They are loaded one at a time, so memory does not grow with their number.
struct Dataset {
  size_t size = 0;
  std::function<std::vector<Tensor>(size_t index)> load;
};

/// At most `count` samples, evenly spaced.
inline Dataset spread(const Dataset& data, size_t count) {
  count = std::min(count, data.size);
  return {count, [=](size_t index) { return data.load(index * data.size / count); }};
}

}  // namespace hexport
