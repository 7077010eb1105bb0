#pragma once

#include <map>
#include <optional>

#include "compiler/ir/graph.h"
#include "support/common/custom_op.h"
#include "support/common/obstacle.h"
#include "support/common/reporter.h"
#include "tasks/vision/preprocess.h"

namespace hexport {

/// The tokens of an output [1, prefix + rows * columns, channels] as patches of the image.
struct PatchGrid {
  int prefix = 0;
  int rows = 0;
  int columns = 0;
};

/// A model as its author trained it: a float graph with the source's names and layouts, and what goes with it.
struct SourceModel {
  Graph graph;
  std::optional<Preprocessing> preprocessing;
  std::map<std::string, PatchGrid> grids;  ///< By output.
  std::vector<std::string> labels;
  std::vector<CustomOp> custom_ops;  ///< By their Call's callee.

  /// All that could not be imported, custom ops aside. With any, the graph may lack outputs and is only good to check.
  std::vector<Obstacle> obstacles;

  std::string name;
  std::string revision;
  std::string architecture;
  uint64_t float_bytes = 0;
};

}  // namespace hexport
