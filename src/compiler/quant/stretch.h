#pragma once

#include "compiler/ir/graph.h"
#include "compiler/quant/dataset.h"

namespace hexport {

/// The same samples, with each float input this many times as far from their mean. An input that was never negative
/// stays so, and one that a mask is made from stays as it is.
Dataset stretched(const Graph& graph, const Dataset& data, float factor);

}  // namespace hexport
