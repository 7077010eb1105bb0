#pragma once

#include "compiler/ir/graph.h"
#include "compiler/targets/htp/formulation.h"

namespace hexport::htp {

/// Rewrites a simplified float graph into ops that the NPU has. The result is still a float graph with the same inputs
/// and outputs. Where the source had quantized a value, a Cast carries that encoding.
Graph legalize(Graph graph, const Formulation& formulation = {});

// The rewrites that it is made of.

/// Attention's scale goes into the queries, its mask becomes finite, and the values of a long row are centred.
Value tame_attention(Value root);

/// What QNN lacks, or gets wrong, becomes ops that it has.
Value expand_missing_ops(Value root);

/// SiLU becomes a product with a sigmoid. It goes by the shape that the NPU will see, so it is for after folding.
Value expand_silu(Value root);

/// An op on more than four axes becomes ops on four, where merging axes allows.
Value reduce_rank(Value root);

/// A convolution that reads each of an input's pixels once becomes a Linear of its patches.
Value cut_patches(Value root);

/// Attention becomes one for each head. Heads that share keys are never left in a batch.
Value split_heads(Formulation::Heads how, Value root);

/// Rope becomes products with tables as wide as its input.
Value expand_rope(Formulation::Rotation how, Value root);

/// Attention becomes two products and a softmax, and the tokens of all that surrounds it are folded into rows.
Graph fold_tokens(const Graph& graph, const Formulation& formulation);

/// Linears that read the same value become slices of one.
Graph merge_projections(const Graph& graph);

}  // namespace hexport::htp
