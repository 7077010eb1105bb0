#pragma once

#include <vector>

#include "runtime/train/network.h"
#include "support/common/tensor.h"

namespace hexport::train {

/// (x - mean) * factor for each column, as operators of the network's own.
struct ExplicitScaling {
  std::vector<float> means, factors;
};

/// Brings each column of a table to about zero mean and unit variance, which is what the optimizer's defaults suit.
class Scaling {
 public:
  /// From these rows of an f32 table.
  Scaling(const Tensor& table, Span<const int64_t> rows);

  /// Gives the columns of an image or a spectrum that are nearly always blank the scale of the others.
  void temper_rare_columns();

  void apply(const float* row, float* scaled) const;

  /// What 1 stands for in a scaled column; 0 in a constant one.
  double unit(int64_t column) const { return units_[column]; }

  /// Whether int8, which gives a whole row one range, would still resolve each column if it came unscaled.
  bool columns_can_share_a_range() const;

  ExplicitScaling as_operators() const;

  /// Makes a layer that takes scaled rows take them as they are; and one that gives scaled rows give them so.
  void fold_into_first(Layer& layer) const;
  void fold_into_last(Layer& layer) const;

 private:
  void invert_units();

  std::vector<double> means_, ranges_, units_, inverse_units_;
  double span_ = 0;  // Of zero and all the values.
};

}  // namespace hexport::train
