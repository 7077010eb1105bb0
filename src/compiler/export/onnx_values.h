#pragma once

#include "compiler/ir/graph.h"
#include "support/onnx/writer.h"

namespace hexport {

/// A graph's values in an ONNX model. One with an encoding passes through QuantizeLinear and
/// DequantizeLinear, or through f16, and a constant with one is kept as its codes.
class OnnxValues {
 public:
  OnnxValues(const Graph& graph, OnnxWriter& writer) : graph_(graph), writer_(writer), names_(graph.size()) {}

  const Graph& graph() const { return graph_; }
  OnnxWriter& writer() const { return writer_; }

  /// The name of a node's value. A constant is written when it is first asked for; an absent input has no name.
  std::string operator[](NodeId id);

  /// Makes `name` the node's value, once it is rounded to the node's encoding.
  void define(NodeId id, const std::string& name) { names_[id] = rounded(name, graph_[id].encoding); }

  std::string rounded(const std::string& name, const Encoding& encoding);
  std::string constant(const Tensor& stored, const Encoding& encoding);

 private:
  OnnxWriter::Names parameters(const Encoding& encoding);

  const Graph& graph_;
  OnnxWriter& writer_;
  std::vector<std::string> names_;
};

}  // namespace hexport
