#pragma once

#include "compiler/tuning/referee.h"
#include "quant/fit_ranges.h"

namespace hexport {

/// The ranges of a legalized graph of the referee's model. They go by the data only where nothing else is known: a
/// mask's follows from what a mask is, and a photo's from its preprocessing. What the host hands over is never clipped
/// to suit the data, and has room to spare, since an input that does not fit is refused.
FittedRanges fit_npu_ranges(const Referee& referee, const Graph& legal, Statistics statistics, float headroom);

}  // namespace hexport
