#pragma once

#include "compiler/ir/graph.h"

namespace hexport {

/// The layers whose weights show that they take the model's inputs in their raw units: columns of unlike scale, or
/// with large offsets. Made-up samples cannot show what rounding does to those.
std::vector<NodeId> layers_with_raw_units(const Graph& graph);

/// The layers that read a few columns of the inputs, or what Linears make of those with no norm between. Whatever
/// their weights, they may be reading raw units.
std::vector<NodeId> layers_with_raw_columns(const Graph& graph);

}  // namespace hexport
