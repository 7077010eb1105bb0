#pragma once

// A "layer" is a Linear or a Conv. Its inputs are x, weights with the output channel first, and perhaps a bias.

#include "graph/graph.h"

namespace hexport {

bool is_layer(const Node& node);

/// Whether it is a layer whose weights we may change: constant, and not quantized by the model's author.
bool is_plain_layer(const Graph& graph, NodeId id);

/// Also a Linear.
bool is_plain_linear(Value value);

/// Zeros, for a layer that has none.
Tensor bias_of(const Graph& graph, NodeId layer);

}  // namespace hexport
