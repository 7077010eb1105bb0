#pragma once

// The edges of a graph: the light work between its inputs and its first products, and between its last products and
// its outputs.

#include "compiler/ir/graph.h"

namespace hexport {

/// For each node, whether light ops alone make it from the inputs and constants.
std::vector<bool> find_entrance(const Graph& graph);

/// For each node, whether it is a light op that only light ops separate from the outputs.
std::vector<bool> find_exit(const Graph& graph);

/// For each node, whether one of these is computed from it, or is it.
std::vector<bool> find_ancestors(const Graph& graph, Span<const NodeId> nodes);

/// For each node, whether it is computed from one of these, or is one.
std::vector<bool> find_descendants(const Graph& graph, Span<const NodeId> nodes);

/// The nodes for which a test holds, in order.
std::vector<NodeId> nodes_where(const Graph& graph, FunctionRef<bool(NodeId)> holds);

}  // namespace hexport
