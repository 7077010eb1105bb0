#pragma once

#include "compiler/ir/graph.h"

namespace hexport {

/// A model without most of its repeats: of each kind of residual branch it keeps the first `repeats`, and goes round
/// the others. What it computes is nonsense, but what is faster for it is nearly always faster for the model.
Graph digest_of(const Graph& model, int repeats);

}  // namespace hexport
