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

/// Its part for a Conv.
Value expand_conv(Value root);

/// A mask becomes a number by a Select, and masks are compared by and, or and not.
Value expand_logic(Value root);

/// Indices are i32 on the NPU, and count from the start.
Value narrow_indices(Value root);

/// What is computed from a TopK's indices is computed in i32.
Value narrow_choices(Value root);

/// A leaky ReLU or a PReLU becomes the NPU's own, which takes a third of the time of its parts.
Value fuse_prelu(Value root);

/// Deformable attention's weighted sum of samples is laid out for the NPU.
Value weigh_samples(Value root);

/// SiLU becomes a product with a sigmoid. It goes by the shape that the NPU will see, so it is for after folding.
Value expand_silu(Value root);

/// An op on more than four axes becomes ops on four, where merging axes allows.
Value reduce_rank(Value root);

/// A convolution that strides over an input becomes one over its patches, or a Linear if it reads each pixel once.
Value cut_patches(Value root);

/// A layer on each pixel of enlarged images, which may have been joined, works on them while they are small.
Value project_before_enlarging(Value root);

/// An op on each pixel of several images that were flattened and joined works on each image.
Value join_levels_last(Value root);

/// A factor for each channel of a large image multiplies the weights of the layer that reads it.
Value gate_weights(Value root);

/// Attention with few queries becomes one head, with a query for each that there was.
Value stack_few_queries(Value root);

/// Attention becomes one for each head. Heads that share keys are never left in a batch.
Value split_heads(Formulation::Heads how, Value root);

/// Rope becomes products with tables as wide as its input.
Value expand_rope(Formulation::Rotation how, Value root);

/// An op on each of many tokens [n, c] or [1, 1, n, c] takes them as [1, n, c], which is the form that is folded.
Value as_sequence(Value root);

/// Attention becomes two products and a softmax, and the tokens of all that surrounds it are folded into rows.
Graph fold_tokens(const Graph& graph, const Formulation& formulation);

/// A Linear with a huge result takes its tokens in short rows. It is for after folding.
Value narrow_rows_for_wide_layer(Value root);

/// Linears that read the same value become slices of one.
Graph merge_projections(const Graph& graph);

/// Where the NPU lacks an op, the host takes the light work around it, so that the NPU has as few graphs as can be.
/// Such an op before the first product, or after the last, is the host's too, and so is no fallback.
void share_with_host(Graph& graph);

}  // namespace hexport::htp
