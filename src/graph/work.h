#pragma once

#include "graph/graph.h"

namespace hexport {

/// The multiplications in one run of a float graph's products, convolutions and attention.
double count_multiplications(const Graph& graph);

}  // namespace hexport
