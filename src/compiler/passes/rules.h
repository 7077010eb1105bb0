#pragma once

// Rewrites that keep a float graph's meaning, each in a file of its own. None changes the values of a constant that
// has an encoding, and none reaches across a Quantize or a Dequantize.

#include "compiler/ir/graph.h"

namespace hexport {

// Rules of compiler/ir/rewrite.h that tidy up.

/// An op of constants becomes a constant, unless that would take far more memory than they do.
Value fold_constants(Value root);

/// Ops that change nothing go: x + 0, x * 1, a Cast to the same type, a Slice of everything...
Value remove_identities(Value root);

/// Reshapes, Transposes and Slices that follow their like become one, or none. A Gather of one entry is a Slice.
Value merge_layout_ops(Value root);

/// Constant parts of a Concat join their neighbours and take their share of a constant that is added to the whole.
/// Empty parts go, and a Slice that lies within one part reads that part.
Value simplify_concat(Value root);

/// An elementwise op works on what a Broadcast would repeat. Its result is repeated instead, if it needs to be.
Value sink_broadcast(Value root);

/// A division by a dynamic quantization's scale, and the multiplication that undoes it, go.
Value cancel_factors(Value root);

/// A GatherElements that picks whole rows of one table, as PyTorch's gather by repeated indices does, is a Gather.
Value gather_whole_rows(Value root);

/// A scale or a shift of each channel, after a Linear, a Conv or a norm, goes into its weights or gain, and its bias.
Value fold_into_weights(Value root);

/// Zeros around a Conv's input, or minus infinity around that of a pool for maxima, become its own padding.
Value fold_padding(Value root);

// Rules that find our larger ops in the primitives that exporters spell them with.

/// A MatMul by a constant matrix, and a Linear that was flattened to two axes for the sake of Gemm.
Value fuse_linear(Value root);

/// Both GELUs, SiLU and hard-swish.
Value fuse_activation(Value root);

/// LayerNorm and RMSNorm, without the gain and the bias, which `fold_into_weights` then finds.
Value fuse_norm(Value root);

/// softmax(scale * q k^T + masks) v. It leaves Transposes around the Attention for `sink_transposes` to cancel.
Value fuse_attention(Value root);

/// An Attention takes over the scaling of its queries and keys, and the repeating of its shared heads and its mask.
Value fold_into_attention(Value root);

/// RoPE that pairs the halves of a head, on all tokens or on those after a prefix. For after `sink_transposes`.
Value fuse_rope(Value root);

// Passes over a whole graph.

/// Equal constants, and equal ops of the same inputs, become one.
void share_duplicates(Graph& graph);

/// Puts off each Transpose until an op needs its result, so that most meet their inverse on the way and vanish.
void sink_transposes(Graph& graph);

/// A Linear whose result is only read in two or three Slices, as a fused QKV is, becomes a Linear for each.
void split_linears(Graph& graph);

}  // namespace hexport
