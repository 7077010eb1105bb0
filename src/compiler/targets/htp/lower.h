#pragma once

#include "compiler/ir/graph.h"
#include "compiler/targets/htp/packaged_calls.h"
#include "runtime/qnn/spec.h"

namespace hexport::htp {

/// The QNN op that a node lowers to; null if there is none. Only ops that the tests confirm on the emulator are named.
const char* qnn_type_of(const Graph& graph, const Node& node);

/// How QNN's two resizes are told where the output's pixels lie.
struct ResizeMode {
  bool align_corners = false;
  bool half_pixel_centers = false;
};

/// None if QNN's resizes cannot do this one.
std::optional<ResizeMode> resize_mode_of(const Op& op, const Shape& input);

/// One of a partition's NPU graphs in QNN's terms. Its inputs and outputs keep their names.
qnn::GraphSpec lower(const Graph& graph, std::string name, const PackagedCalls& packaged = {});

}  // namespace hexport::htp
