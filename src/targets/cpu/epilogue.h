#pragma once

// Rules that move the op after a packed step into that step.

#include "graph/graph.h"

namespace hexport::cpu {

/// A Unary or a Clip becomes a step's activation.
Value fuse_activation(Value root);

/// A sum becomes a step's residual, and a product its gate.
Value fuse_operand(Value root);

}  // namespace hexport::cpu
