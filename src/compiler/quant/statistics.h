#pragma once

#include <memory>

#include "compiler/quant/covariance.h"
#include "compiler/quant/dataset.h"
#include "compiler/quant/histogram.h"
#include "compiler/quant/moments.h"
#include "support/common/reporter.h"

namespace hexport {

/// What the data showed of one value. Its size does not depend on how much data there was. A value
/// with no elements has no channels or rows here, whatever its shape.
struct ValueStatistics {
  Range range;

  /// What inputs wider than the data make of it, if that was tried.
  Range reach;

  /// For what Softmax reads: the smallest of the rows' maxima. Scores far below it weigh nothing in any row.
  float least_row_peak = HUGE_VALF;

  Histogram histogram;

  /// The largest magnitude, and the mean, of each channel (the last axis).
  std::vector<float> channel_peaks;
  std::vector<float> channel_means;

  /// Where each channel lies and how much it varies.
  std::vector<Moments> channels;

  /// The largest magnitude in each row, in the sample where that was smallest: large only for what is always large.
  std::vector<float> row_floors;

  /// Of a layer's input. Layers that read the same vectors share it.
  std::shared_ptr<Covariance> covariance;
};

using Statistics = std::vector<ValueStatistics>;

/// What to gather besides ranges.
struct ExtraStatistics {
  bool histograms = false;
  bool outliers = false;  ///< What is kept for each channel and each row.
  bool moments = false;
  bool covariances = false;
};

/// Runs the float graph over the data, a sample at a time. A constant gets just its range. `also` sees each value too.
Statistics gather_statistics(const Graph& graph, const Dataset& data, const Machine& machine, ExtraStatistics wanted,
                             Reporter& reporter, const Observer& also = {});

}  // namespace hexport
