#pragma once

#include "compiler/ir/graph.h"
#include "compiler/targets/htp/precision.h"
#include "runtime/qnn/driver.h"
#include "support/common/obstacle.h"

namespace hexport::htp {

/// What of a simplified graph the chip cannot run, custom ops aside: what we know that it lacks, and what Qualcomm's
/// validator, if one is given, rejects of the rest.
std::vector<Obstacle> find_obstacles(const Graph& graph, const Precision& precision, const qnn::Chip& chip,
                                     qnn::Driver* validator);

/// An obstacle for each node that the validator rejects.
std::vector<Obstacle> find_rejections(const qnn::GraphSpec& spec, const qnn::Chip& chip, qnn::Driver& validator);

}  // namespace hexport::htp
