#pragma once

#include <vector>

#include "compiler/ir/rewrite.h"

namespace hexport {

/// Translates each node of `graph`, in order, and returns what stands for each.
std::vector<Value> append_graph(Graph& into, const Graph& graph, const Translation& translation);

/// Copies each.
std::vector<Value> append_graph(Graph& into, const Graph& graph);

}  // namespace hexport
