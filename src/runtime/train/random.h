#pragma once

#include <cstdint>
#include <random>
#include <utility>
#include <vector>

namespace hexport::train {

/// The standard fixes an engine's numbers, but not what its distributions and std::shuffle make of them.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  /// Uniform in [-bound, bound).
  float within(float bound) { return bound * (static_cast<float>(engine_() >> 40) * 0x1p-23f - 1); }

  void shuffle(std::vector<int64_t>& items) {
    for (size_t count = items.size(); count > 1; --count) std::swap(items[count - 1], items[engine_() % count]);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace hexport::train
