#pragma once

#include "graph/graph.h"
#include "qnn/spec.h"

namespace hexport::htp {

/// One of a partition's NPU graphs in QNN's terms. Its inputs and outputs keep their names.
qnn::GraphSpec lower(const Graph& graph, std::string name);

}  // namespace hexport::htp
