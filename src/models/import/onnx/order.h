#pragma once

#include "models/import/onnx/model.h"

namespace hexport::onnx {

/// Puts each node after those that it reads, keeping the file's order where that is right, and finds the graph's
/// captures. Fails on a cycle, and on a name that is defined twice.
void order_nodes(GraphProto& graph);

/// Drops the other outputs of an ordered graph, and the nodes that only they need, which so cannot be obstacles.
void drop_other_outputs(GraphProto& graph, const std::vector<std::string>& wanted);

}  // namespace hexport::onnx
