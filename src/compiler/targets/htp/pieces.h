#pragma once

// Parts of a quantized graph that Qualcomm's compiler can take by themselves, at their real shapes.

#include "compiler/ir/graph.h"

namespace hexport::htp {

/// Nodes of a graph, in its order.
using Piece = std::vector<NodeId>;

/// All that the NPU computes, but for custom ops.
Piece all_on_npu(const Graph& quantized);

/// The same, as each layer or product with the light ops after it, which Qualcomm's compiler may fuse with it.
std::vector<Piece> find_pieces(const Graph& quantized);

/// A piece as a graph. Its outputs are all that anything else reads.
struct Cut {
  Graph graph;
  std::vector<NodeId> sources;  ///< For each of its nodes, the one that it stands for.
};

Cut cut_out(const Graph& quantized, Span<const NodeId> piece);

/// Equal for graphs of the same ops, shapes and types, whatever their names, weights and ranges.
std::string form_of(const Graph& graph);

}  // namespace hexport::htp
