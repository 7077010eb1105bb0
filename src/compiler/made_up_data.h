#pragma once

#include "graph/interpreter.h"
#include "import/source_model.h"
#include "quant/dataset.h"

namespace hexport {

/// Seeded samples to stand in for a user's: pictures where an input is shaped like one, any entry of the table where
/// it picks from one, ones for other integers, which masks take for "real", and noise or a tone for the rest.
Dataset made_up_data(const SourceModel& model, size_t count, const Machine& machine);

/// The layers whose weights show that they take the model's inputs in their raw units: columns of unlike scale, or
/// with large offsets. Made-up samples cannot show what rounding does to those.
std::vector<NodeId> layers_with_raw_units(const Graph& graph);

/// The layers that read a few columns of the inputs, or what Linears make of those with no norm between. Whatever
/// their weights, they may be reading raw units.
std::vector<NodeId> layers_with_raw_columns(const Graph& graph);

}  // namespace hexport
