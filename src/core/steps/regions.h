#pragma once

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/kernels/kernels.h"

namespace hexport {

/// A rectangle of a product's output.
struct Region {
  int64_t row, rows;
  int64_t column, columns;
};

/// A product's output cut into tasks. Neighbours share their rows, so a worker reads and writes
/// the rows that it had in the step before.
class Regions {
 public:
  /// Regions at most a block wide, for rows that are ready to be read.
  static Regions narrow(int64_t rows, int64_t columns, int workers) {
    constexpr int64_t kMostRows = 24 * kBlockRows;  // About what a second-level cache holds beside the weights.
    const int64_t height = height_for(rows, kMostRows, workers);
    const int64_t across = round_up(ceil_div(columns, kBlockColumns), sharers_of_a_band(rows, height, workers));
    return {rows, columns, height, across, kPanelColumns};
  }

  /// For rows that each task must first make: the columns are cut only if some workers would otherwise have no task,
  /// and then at a `multiple`.
  static Regions wide(int64_t rows, int64_t columns, int64_t most_rows, int workers, int64_t multiple = kPanelColumns) {
    const int64_t height = height_for(rows, most_rows, workers);
    return {rows, columns, height, sharers_of_a_band(rows, height, workers), multiple};
  }

  /// Rows in a band: at most `most`, and so that the bands divide evenly among the workers that have enough rows.
  static int64_t height_for(int64_t rows, int64_t most, int workers) {
    constexpr int64_t kLeastRows = 8 * kBlockRows;  // With fewer, fetching the weights outlasts using them.
    const int64_t sharers = std::clamp<int64_t>(rows / kLeastRows, 1, workers);
    return rows == 0 ? most : ceil_div(rows, round_up(ceil_div(rows, most), sharers));
  }

  int64_t count() const { return ceil_div(rows_, height_) * across_; }

  Region operator[](int64_t index) const {
    const int64_t row = index / across_ * height_, column = edge(index % across_);
    return {row, std::min(height_, rows_ - row), column, edge(index % across_ + 1) - column};
  }

 private:
  /// The columns are cut at multiples of `unit`, into parts that are as equal as can be.
  Regions(int64_t rows, int64_t columns, int64_t height, int64_t across, int64_t unit)
      : rows_(rows),
        columns_(columns),
        height_(height),
        unit_(unit),
        units_(ceil_div(columns, unit)),
        across_(std::min(across, units_)) {}

  int64_t edge(int64_t part) const { return std::min(units_ * part / across_ * unit_, columns_); }

  static int64_t sharers_of_a_band(int64_t rows, int64_t height, int workers) {
    return ceil_div<int64_t>(workers, std::max<int64_t>(ceil_div(rows, height), 1));
  }

  int64_t rows_, columns_, height_, unit_, units_, across_;
};

}  // namespace hexport
