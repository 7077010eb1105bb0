#pragma once

#include "compiler/ir/graph.h"
#include "compiler/targets/htp/packaged_calls.h"
#include "runtime/qnn/spec.h"

namespace hexport::htp {

/// One of a partition's NPU graphs in QNN's terms. Its inputs and outputs keep their names.
qnn::GraphSpec lower(const Graph& graph, std::string name, const PackagedCalls& packaged = {});

}  // namespace hexport::htp
