#pragma once

#include "compiler/ir/graph.h"

namespace hexport::htp {

/// Rewrites a decoder's block or head (compiler/decoder/stages.h) into ops that the NPU has, still for any number of
/// tokens n.
///
/// x becomes [1, 1, n, width], and has the encoding `stream`. In place of its other inputs a block takes RoPE's tables
/// as runtime/generation/npu_tensors.h has them, and a mask [1, 1, group * n, n], where `group` heads share a key. Its
/// first MatMul reads the keys and its second the values, each in the cache's layout.
Graph legalize_stage(const Graph& stage, const Encoding& stream);

/// From tokens [1, n] to x.
Graph embedding_stage(const Tensor& table, int64_t tokens);

/// A mask [1, 1, copies * n, n] that lets each token see itself and those before it.
Tensor causal_mask(int64_t tokens, int64_t copies);

}  // namespace hexport::htp
