#pragma once

#include "graph/interpreter.h"
#include "quant/dataset.h"
#include "quant/range.h"
#include "support/reporter.h"

namespace hexport {

/// For each node, the range of its values over the data.
std::vector<Range> calibrate(const Graph& graph, const Dataset& data, const Machine& machine, Reporter& reporter);

}  // namespace hexport
