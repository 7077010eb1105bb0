#pragma once

// A model that ranks or thresholds its own results cannot be judged by its outputs: the least error reorders them, or
// changes how many there are. So it is cut in two. The body is quantized, and is judged by the values that the choices
// are made from. The tail is the choices and all after them, and runs on the host in f32 as it stands.

#include "compiler/ir/graph.h"

namespace hexport {

/// Leaves the body in `graph`, and returns the tail, which takes the body's inputs and then its outputs. A choice that
/// layers follow stays in the body, which gains its indices and its operands as outputs. Returns nothing, and changes
/// nothing, if there is no choice or no layer.
std::optional<Graph> split_off_tail(Graph& graph);

/// Joins the tail to a body, or to what that was compiled to. The body's own outputs follow the tail's.
Graph with_tail(const Graph& body, const Graph& tail);

}  // namespace hexport
