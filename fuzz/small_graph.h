#pragma once

#include "compiler/ir/interpreter.h"

namespace hexport::fuzz {

/// A valid program may take hours. No op's work is more than the square of its largest tensor, so with none larger than
/// this, one that is slow has a fault.
inline constexpr int64_t kMostElementsToRun = 1 << 13;

/// Runs a graph on zeros, if it is small. Each tensor is an allocation of its own here, which lets ASan see an op stray
/// from it.
inline void interpret_if_small(const Graph& graph, const Machine& machine) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].type.count() > kMostElementsToRun) return;
  }
  std::vector<Tensor> inputs;
  for (const NodeId id : graph.inputs())
    inputs.push_back(Tensor::filled(graph[id].type.shape, 0).to(graph[id].type.dtype));
  interpret(graph, inputs, machine);
}

}  // namespace hexport::fuzz
