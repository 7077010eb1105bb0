#pragma once

// Rewrites that move the op after a packed step into that step.

#include "compiler/ir/graph.h"

namespace hexport::cpu {

/// A Unary or a Clip becomes a step's activation.
Value absorb_activation(Value root);

/// A sum becomes a step's residual, and a product its gate.
Value absorb_operand(Value root);

/// A depthwise convolution does the product before it, where the image between them is too large to stay in a near
/// cache.
Value absorb_widening(Value root);

/// A large result that is only wanted as quantized rows is written as those. In images, a residual can make do with
/// them too, which rounds it to 8 bits.
Graph fuse_quantizing(const Graph& graph);

/// Has a norm that only int8 products read write their rows.
Value fuse_quantized_norm(Value root);

}  // namespace hexport::cpu
