#pragma once

#include "compiler/ir/interpreter.h"

namespace hexport {

/// The mean and covariance of the vectors that a Linear or a Conv multiplies by its weights.
///
/// That of very many inputs is kept only within blocks of neighbours, as if the blocks had nothing in common.
class Covariance {
 public:
  /// Whether the node is such a layer.
  static bool applies_to(const Graph& graph, NodeId id);

  /// Takes in one sample of the layer's input.
  void add(const Graph& graph, NodeId layer, const Tensor& input, const Machine& machine);

  int64_t rows() const { return rows_; }
  std::vector<float> mean() const;

  int64_t depth() const { return std::ssize(sums_); }

  /// The inputs in each block but the last, which may have fewer. It is all of them, or a multiple of kBlockMultiple.
  int64_t block_depth() const { return block_depth_; }
  static constexpr int64_t kBlockMultiple = 32;

  /// A square about the mean, for the block that starts at the input `first`.
  Tensor centred(int64_t first) const;

  /// That of the same vectors divided by these, which repeat along them.
  Covariance in_units_of(const std::vector<float>& units) const;

 private:
  // Sums are about the first sample's mean, which keeps f32 from cancelling.
  std::vector<float> origin_;
  std::vector<double> sums_;
  std::vector<Tensor> products_;  // For each block. Only the upper triangle means anything.
  int64_t rows_ = 0, block_depth_ = 0;
};

/// For each row, 1, or what shrinks it if it is far longer than most. A token that attention rests on, as the first
/// does, can be hundreds of times as long, and would alone decide the mean and the covariance.
std::vector<float> shrinking_factors(const Tensor& rows);

// These change the rows' elements in place.
Tensor with_rows_scaled(Tensor rows, const std::vector<float>& factors);
inline Tensor with_giants_shrunk(const Tensor& rows) { return with_rows_scaled(rows, shrinking_factors(rows)); }

}  // namespace hexport
