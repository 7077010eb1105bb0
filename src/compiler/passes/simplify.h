#pragma once

#include "compiler/ir/graph.h"

namespace hexport {

/// Brings an imported graph to the form that every target starts from.
void simplify(Graph& graph);

}  // namespace hexport
