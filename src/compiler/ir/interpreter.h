#pragma once

#include <functional>
#include <vector>

#include "compiler/ir/graph.h"

namespace hexport {

/// What runs ops fast. Without kernels, each op's reference runs.
struct Machine {
  const Kernels* kernels = nullptr;
  Parallel* parallel = nullptr;

  /// Fills in the results of a Call. Without it, a Call cannot be interpreted.
  std::function<void(int64_t callee, Inputs inputs, Span<std::byte> results)> call;
};

/// Computes one op. An absent input is an empty Tensor.
Tensor evaluate(const Op& op, const std::vector<Tensor>& inputs, const Machine& machine = {});

/// Adds, as a constant, what an op makes of constants.
Value precompute(const Op& op, const std::vector<Value>& constants, const Machine& machine = {});

/// Sees each input and each op's result as it is made, and may put another tensor in its place.
using Observer = std::function<void(NodeId, Tensor&)>;

/// Runs a graph node by node, keeping only the values that are still needed. States are zeros, and encodings are left
/// to the observer. Inputs and outputs are in the graph's order.
std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& inputs, const Machine& machine = {},
                              const Observer& observe = {});

}  // namespace hexport
