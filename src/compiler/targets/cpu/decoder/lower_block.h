#pragma once

#include <map>

#include "compiler/targets/cpu/decoder/mixed_layer.h"

namespace hexport::cpu {

/// The Linears of a float graph that read one value, and what is known of that value.
class SharedInput {
 public:
  /// The graph and the machine are borrowed.
  SharedInput(const Graph& graph, std::vector<NodeId> layers, Precision precision, const Machine& machine);

  const std::vector<NodeId>& layers() const { return layers_; }

  /// Takes in the value, for one text. Its first token counts too: all others attend to that, so its errors reach them.
  void observe(const Tensor& value);

  /// What the packed layers read, in the graph that `x` stands for the value in.
  Value rows(Value x) const;

  /// Some of the layers as one, with their columns side by side.
  PackedLayer pack(Span<const NodeId> layers) const;

 private:
  const Graph& graph_;
  std::vector<NodeId> layers_;
  Precision precision_;
  const Machine& machine_;
  Tensor balance_;
  Covariance covariance_;
};

/// Lowers the float graph of a decoder's block, whose Linears all have constant weights. Both are borrowed.
class BlockLowering {
 public:
  BlockLowering(const Graph& block, Precision precision, const Machine& machine);

  /// Runs the float block on one text, and learns from it how to round. Returns its output.
  Tensor calibrate(const std::vector<Tensor>& inputs);

  Graph lower() const;

 private:
  const Graph& block_;
  const Machine& machine_;
  std::map<NodeId, SharedInput> inputs_;
};

}  // namespace hexport::cpu
