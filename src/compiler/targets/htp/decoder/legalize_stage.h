#pragma once

#include "compiler/ir/graph.h"

namespace hexport::htp {

/// The formulation for a stage of a network with a cache: ops that the NPU has, still for any number of tokens n.
///
/// The stream becomes [1, 1, n, width], and as an input has the encoding `stream`. RoPE's tables become those of
/// runtime/generation/npu_tensors.h. In place of the cache's length a block takes a mask [1, 1, group * n, n], where
/// `group` heads share a key. The two products that read the cache have their roles, and read it in its own layout.
Graph legalize_stage(const Graph& stage, const Encoding& stream);

}  // namespace hexport::htp
