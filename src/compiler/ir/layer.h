#pragma once

// A "layer" is a Linear or a Conv. Its inputs are x, weights with the output channel first, and perhaps a bias.

#include "compiler/ir/graph.h"

namespace hexport {

bool is_layer(const Node& node);

/// Whether it is a Conv in which each channel comes from just the same channel of its input.
bool is_depthwise(const Graph& graph, const Node& node);

/// Whether it is a layer whose weights we may change: constant, and not quantized by the model's author.
bool is_plain_layer(const Graph& graph, NodeId id);

/// Also a Linear.
bool is_plain_linear(const Graph& graph, NodeId id);
inline bool is_plain_linear(Value value) { return value && is_plain_linear(value.graph(), value.id()); }

/// Whether it is a plain layer that works on each pixel or token alone: a Linear, or a Conv that is one.
bool is_pointwise(Value value);

/// Zeros, for a layer that has none.
Tensor bias_of(const Graph& graph, NodeId layer);

}  // namespace hexport
