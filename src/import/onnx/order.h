#pragma once

#include "import/onnx/model.h"

namespace hexport::onnx {

/// Puts each node after those that it reads, keeping the file's order where that is right, and finds the graph's
/// captures. Fails on a cycle, and on a name that is defined twice.
void order_nodes(GraphProto& graph);

}  // namespace hexport::onnx
