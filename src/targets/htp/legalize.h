#pragma once

#include "graph/graph.h"

namespace hexport::htp {

/// Rewrites a simplified float graph into ops that the NPU has, in the form that it runs fastest. The result is still a
/// float graph with the same inputs and outputs. Where the source had quantized a value, a Cast carries that encoding.
Graph legalize(Graph graph);

// The rewrites that it is made of.

/// Attention's scale goes into the queries, its mask becomes finite, and the values of a long row are centred.
Value tame_attention(Value root);

/// Rope becomes products with tables as wide as its input.
Value expand_rope(Value root);

/// What QNN lacks, or gets wrong, becomes ops that it has.
Value expand_missing_ops(Value root);

/// An op on more than four axes becomes ops on four, where merging axes allows.
Value reduce_rank(Value root);

/// Attention becomes two products and a softmax for each head, and the tokens of all that surrounds it are folded.
Graph fold_tokens(const Graph& graph);

}  // namespace hexport::htp
