#pragma once

#include <algorithm>
#include <cmath>

namespace hexport {

/// Where some numbers lie, and how much they vary.
struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;
  float least = HUGE_VALF;
  float most = -HUGE_VALF;

  void add(float x) {
    count += 1, sum += x, squares += double{x} * x;
    least = std::min(least, x), most = std::max(most, x);
  }

  double mean() const { return count > 0 ? sum / count : 0; }
  double mean_square() const { return count > 0 ? squares / count : 0; }
  double variance() const { return least < most ? std::max(mean_square() - mean() * mean(), 0.0) : 0; }
  double spread() const { return std::sqrt(variance()); }

  /// Whether they mostly stay at one end of their range, as after a ReLU that is seldom open, or the probability of a
  /// rare class. How much they were seen to vary then says little of how much they can.
  bool rests() const { return least >= most || std::min(mean() - least, most - mean()) < spread() / 2; }
};

}  // namespace hexport
