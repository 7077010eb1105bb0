#pragma once

// One ByteConv, from a fusion.

#include "compiler/targets/cpu/bytes/byte_convs.h"
#include "core/steps/byte_conv.h"

namespace hexport::cpu {

/// Its op, and its constant inputs but for the weights.
struct ByteStep {
  ByteConv op;
  Tensor factors, padding;
};

ByteStep byte_step_for(const Graph& graph, const Fusion& fusion, const ByteWeights& weights, const CodeBook& codes,
                       DType result, Memory memory);

/// A rule that has a depthwise step do the 1x1 one before it, where the image between them is too large to stay near.
Value absorb_first_conv(Value root, Memory memory);

}  // namespace hexport::cpu
