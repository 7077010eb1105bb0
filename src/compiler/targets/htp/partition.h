#pragma once

#include "compiler/ir/graph.h"

namespace hexport::htp {

/// A quantized graph, as what the CPU runs and what it has the NPU run.
struct Partition {
  /// Float in and out, with the source's layouts. It converts, and its Call ops run the NPU's graphs.
  Graph host;
  std::vector<Graph> npu;
};

/// Splits as `place_nodes` says. `npu[i]` is callee `first_callee + i`.
Partition partition(const Graph& graph, int64_t first_callee);

/// The type of a value's elements in the NPU's memory.
DType stored_dtype(const Node& node);

}  // namespace hexport::htp
