#pragma once

#include <map>

#include "compiler/decoder/stages.h"
#include "compiler/quant/statistics.h"
#include "compiler/quant/weights.h"

namespace hexport {

/// The same excerpts on two ways through a decoder.
struct Streams {
  Activations exact;    ///< Through the float model.
  Activations rounded;  ///< Through the layers whose weights have been rounded so far.
};

/// Rounds a stage's layers in order, each for the inputs that the rounded layers before it give.
///
/// Those inputs have drifted from the float model's, and part of the drift can be told from the inputs themselves. So a
/// layer can first be fitted again, to give what the float layer gave; and one that adds to the stream, to take back
/// the stream's drift too. For 4-bit weights that removes a quarter of the divergence.
class StageRounder {
 public:
  /// Takes the exact stream through the float stage. All are borrowed.
  StageRounder(const Graph& stage, Streams& streams, bool refits, const Machine& machine);

  /// What that showed of each value.
  Statistics& statistics() { return statistics_; }

  // For each layer in turn, the one and then the other.
  FloatLayer refit(NodeId layer);
  RoundedLayer round(NodeId layer, const WeightGrid& grid);

  /// Takes the rounded stream through the rest of the stage.
  void finish();

 private:
  /// One excerpt on its rounded way. A value is computed when it is asked for, and dropped after its last reader.
  struct Run {
    std::vector<Tensor> values;
    std::vector<int> reads;
  };

  /// Of the vectors that some layers read.
  struct Input {
    Covariance covariance;
    FloatLayer drift;  // From such a vector, what it lacks of the exact one.
  };

  Tensor value_of(Run& run, NodeId id);
  NodeId stream_joined_by(NodeId layer) const;
  bool is_refitted(NodeId layer) const;
  FloatLayer observe(NodeId layer, const Tensor& weights, Covariance& covariance);

  const Graph& stage_;
  Streams& streams_;
  bool refits_, hands_on_;
  const Machine& machine_;
  Statistics statistics_;
  std::map<NodeId, std::vector<Tensor>> exact_;  // For each excerpt.
  std::vector<Run> runs_;
  std::map<NodeId, Input> inputs_;
  std::map<NodeId, FloatLayer> layers_;
};

}  // namespace hexport
