#pragma once

#include "quant/statistics.h"

namespace hexport {

/// The range to encode each value in, given the type that each will have.
///
/// A range covers only what the value's readers can tell apart: GELU nothing far below zero, Softmax nothing far below
/// each row's peak, a mask nothing beyond what silences a score. Within that, 16 bits keep everything, with headroom
/// for unseen inputs, and 8 bits keep what gives the least error by the value's histogram, if there is one.
std::vector<Range> fit_ranges(const Graph& graph, const Statistics& statistics, const std::vector<DType>& dtypes);

}  // namespace hexport
