#pragma once

#include <vector>

#include "compiler/quant/range.h"

namespace hexport {

/// Counts of values in bins that are each 4% wide, so it needs no range in advance and fills in one pass.
class Histogram {
 public:
  void add(Span<const float> values);
  bool empty() const { return counts_.empty(); }

  /// The part of `range` over which `steps` even steps give the least squared error, rounding and clipping together.
  /// Values outside `range` count as its ends.
  Range best_range(Range range, int64_t steps) const;

 private:
  std::vector<uint64_t> counts_;  // By the sign, exponent and first bits of the fraction.
};

}  // namespace hexport
