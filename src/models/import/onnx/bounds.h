#pragma once

#include <unordered_map>

#include "compiler/ir/graph.h"

namespace hexport::onnx {

/// What is known of the small integer tensors that hold shapes, where some of their elements depend on the data.
class Bounds {
 public:
  /// For each element, as f64: its limits, and the length that it is a copy of, or kNoNode.
  struct Known {
    Tensor low, high, origin;
  };

  explicit Bounds(Graph& graph) : graph_(graph) {}

  /// Says that an i64 scalar is a length, from 0 to `most`.
  void declare(Value length, int64_t most);

  /// Null for any other kind of tensor.
  const Known* of(Value value);

 private:
  std::optional<Known> derive(Value value) const;

  Graph& graph_;
  std::unordered_map<NodeId, Known> known_;
  NodeId derived_ = 0;
};

}  // namespace hexport::onnx
