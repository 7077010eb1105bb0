#pragma once

// Rewrites that keep a float graph's meaning, each a Rule of graph/rewrite.h in a file of its own.

#include "graph/graph.h"

namespace hexport {

/// An op of constants becomes a constant.
Value fold_constants(Value root);

/// A scale or a shift of each channel, after a Linear or a Conv, goes into its weights and bias.
Value fold_into_weights(Value root);

/// Reshapes, Transposes and Slices that follow their like become one, or none.
Value merge_layout_ops(Value root);

}  // namespace hexport
