#pragma once

#include "quant/statistics.h"

namespace hexport {

/// The range to encode each value in, for each type that it might have.
struct FittedRanges {
  std::vector<Range> narrow, wide, seen;

  bool empty() const { return seen.empty(); }
  Range of(NodeId id, DType dtype) const {
    return (dtype == DType::kF16 ? seen : size_of(dtype) == 1 ? narrow : wide)[id];
  }
};

/// A range covers only what the value's readers can tell apart: GELU nothing far below zero, Softmax nothing far below
/// each row's peak, a mask nothing beyond what silences a score. Within that, 16 bits keep everything, with headroom
/// for unseen inputs, and 8 bits keep what gives the least error by the value's histogram, if there is one.
FittedRanges fit_ranges(const Graph& graph, const Statistics& statistics);

/// What a Clip or a ReLU limits its input to; nothing for any other op.
std::optional<Range> bounds_of(const Op& op);

}  // namespace hexport
