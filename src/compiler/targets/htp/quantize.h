#pragma once

#include <functional>

#include "compiler/ir/graph.h"
#include "compiler/quant/fit_ranges.h"
#include "compiler/quant/weights.h"
#include "compiler/targets/htp/precision.h"

namespace hexport::htp {

/// What is decided for each node of a legalized graph before it is quantized.
struct Choices {
  FittedRanges ranges;  ///< Empty if there was no data, which will do for fp16 and for a quantized source.
  std::vector<Precision> precisions;

  /// Rounds the weights of a Linear or Conv. Without it they are rounded to nearest.
  std::function<RoundedLayer(NodeId layer, const WeightGrid& grid)> round;

  bool guards_inputs =
      false;  ///< The runtime will refuse what an encoding would clip (runtime/sessions/range_guards.h).

  /// Gives the weights that a layer is to be rounded from, in place of its own. Layers are asked for in order.
  std::function<FloatLayer(NodeId layer)> refit;
};

inline bool may_have_4_bits(const Shape& weights) {
  return weights.rank() == 2 && weights[0] % kWeightBlock == 0 && weights[1] % kWeightBlock == 0;
}

/// Whether the op only moves elements. On the NPU its output must have its input's encoding: given another, Transpose
/// and Reshape pass every check and do not requantize.
bool keeps_encoding(const Op& op);

/// Gives each f32 value that the NPU touches an encoding that the chip computes correctly with, and turns its constants
/// into codes. Encodings that the graph already has are kept.
Graph quantize(const Graph& graph, const Choices& choices, const qnn::Chip& chip);

/// With made-up ranges: for Qualcomm's validator and its estimate, which go by types and shapes.
Graph quantize_blindly(const Graph& graph, std::vector<Precision> precisions, const qnn::Chip& chip);
inline Graph quantize_blindly(const Graph& graph, const Precision& precision, const qnn::Chip& chip) {
  return quantize_blindly(graph, std::vector(graph.size(), precision), chip);
}

}  // namespace hexport::htp
