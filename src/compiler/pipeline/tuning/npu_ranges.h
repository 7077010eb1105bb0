#pragma once

// The ranges of a legalized graph of the referee's model, and how much room they leave beyond the data. They go by the
// data only where nothing else is known: a mask's follows from what a mask is, and a photo's from its preprocessing.
// What the host hands over is never clipped to suit the data, since an input that does not fit is refused.

#include "compiler/pipeline/tuning/referee.h"
#include "compiler/quant/fit_ranges.h"
#include "compiler/targets/htp/quantize.h"

namespace hexport {

/// With the least room that the precision may leave.
FittedRanges fit_npu_ranges(const Referee& referee, const Graph& legal, const Statistics& statistics,
                            const htp::Precision& precision);

/// Most models have bits to spare in 16. Spent on range, they keep an input unlike those seen from being clipped. This
/// gives as much room as `loss_with` shows to cost next to nothing.
FittedRanges fit_roomy_npu_ranges(const Referee& referee, const Graph& legal, const Statistics& statistics,
                                  const htp::Precision& precision,
                                  const std::function<double(const FittedRanges&)>& loss_with);

}  // namespace hexport
