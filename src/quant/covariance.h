#pragma once

#include "graph/interpreter.h"

namespace hexport {

/// The mean and covariance of the vectors that a Linear or a Conv multiplies by its weights.
class Covariance {
 public:
  /// Whether the node is such a layer, with few enough inputs to each output that their covariance can be learnt.
  static bool applies_to(const Graph& graph, NodeId id);

  /// Takes in one sample of the layer's input.
  void add(const Graph& graph, NodeId layer, const Tensor& input, const Machine& machine);

  int64_t rows() const { return rows_; }
  std::vector<float> mean() const;

  /// [depth, depth], about the mean.
  Tensor centred() const;

 private:
  // Sums are about the first sample's mean, which keeps f32 from cancelling.
  std::vector<float> origin_;
  std::vector<double> sums_;
  Tensor products_;
  int64_t rows_ = 0;
};

/// Shrinks the rows that are far longer than most. A token that attention rests on, as the first does, can be
/// hundreds of times as long, and would alone decide the mean and the covariance.
/// It changes their elements in place.
Tensor with_giants_shrunk(Tensor rows);

}  // namespace hexport
