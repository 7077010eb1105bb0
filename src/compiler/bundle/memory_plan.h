#pragma once

#include "compiler/ir/graph.h"

namespace hexport {

struct MemoryPlan {
  std::vector<uint64_t> offsets;  ///< By node, for inputs and for ops with memory of their own.
  uint64_t bytes = 0;
};

/// Places a program's tensors in one arena, reusing the memory of those that have had their last read. Inputs and
/// outputs keep theirs.
MemoryPlan plan_memory(const Graph& program);

}  // namespace hexport
