#pragma once

#include "compiler/ir/graph.h"

namespace hexport {

template <class T>
int count_ops(const Graph& graph) {
  int count = 0;
  for (NodeId id = 0; id < graph.size(); ++id) count += graph[id].op.is<T>();
  return count;
}

/// Whether it is a product or a custom op. A Linear that only converts a box's four numbers is none.
bool is_heavy(const Graph& graph, const Node& node);

/// The multiplications in one run of a float graph's products, convolutions and attention.
double count_multiplications(const Graph& graph);

}  // namespace hexport
