#pragma once

#include "compiler/ir/graph.h"

namespace hexport {

/// The part of a graph that computes these values. Its inputs stay.
Graph with_outputs(const Graph& graph, const std::vector<GraphOutput>& outputs);

/// Where each wanted name is among those of a model's outputs, in the model's order. Fails on one that is not there.
std::vector<size_t> find_outputs(const std::vector<std::string>& names, const std::vector<std::string>& wanted);

}  // namespace hexport
