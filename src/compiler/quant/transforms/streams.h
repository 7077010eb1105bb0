#pragma once

#include <set>

#include "compiler/ir/graph.h"

namespace hexport {

/// A residual stream: values that are only added up and moved about, which layers and constants write, and which only
/// norms read. Nothing else depends on its basis or its scale, so both are ours to choose. One that
/// passes through ports must be changed alike in every stage.
struct Stream {
  int64_t width = 0;
  std::set<NodeId> values;  ///< With the layers that write it; without the constants.
  std::set<NodeId> norms;

  /// What a transform's sites know it by.
  NodeId key() const { return *values.begin(); }

  /// Whether this input of one of its values is a constant that is written into it.
  static bool takes_constant(const Graph& graph, NodeId value, size_t input);
};

std::vector<Stream> find_streams(const Graph& graph);

}  // namespace hexport
