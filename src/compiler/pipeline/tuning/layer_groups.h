#pragma once

#include "compiler/ir/graph.h"

namespace hexport {

/// Runs of layers that take one precision together. A change of precision converts every value that crosses it, so the
/// groups are cut where only one does: between a transformer's attention and its MLP, or between residual blocks.
struct LayerGroups {
  std::vector<int> of_node;
  int count = 0;
};

LayerGroups group_layers(const Graph& graph);

}  // namespace hexport
