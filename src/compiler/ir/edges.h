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

}  // namespace hexport
