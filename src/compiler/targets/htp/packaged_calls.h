#pragma once

#include "compiler/ir/graph.h"
#include "support/common/custom_op.h"

namespace hexport::htp {

class SpecWriter;

/// A custom op that a QNN op package of the user's computes.
struct PackagedCall {
  std::string package;
  CustomOp op;
};

/// By callee.
using PackagedCalls = std::map<int64_t, PackagedCall>;

/// Marks these Calls of a float graph as the NPU's, so that they are quantized and placed as any other op.
void give_calls_to_npu(Graph& graph, const PackagedCalls& calls);

/// Whether a node is such a Call, or one of its Parts.
bool is_packaged(const Graph& graph, NodeId id);

/// Adds the package's node. `results` has the tensors of those outputs that the graph reads, by their Parts' offsets.
void lower_packaged(const PackagedCall& call, std::vector<int> inputs, const std::map<int64_t, int>& results,
                    SpecWriter& writer);

}  // namespace hexport::htp
