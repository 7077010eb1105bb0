#pragma once

// Which convolutions pass bytes to each other, and what each of them does besides.

#include <map>
#include <set>

#include "compiler/ir/graph.h"
#include "core/kernels/activation.h"

namespace hexport::cpu {

/// A Conv, with the ops after it that the same step does.
struct Fusion {
  NodeId conv;
  std::vector<NodeId> absorbed;
  Activation activation;
  NodeId residual = kNoNode;
  bool residual_is_last = false;

  NodeId end() const { return absorbed.empty() ? conv : absorbed.back(); }
};

struct BytePlan {
  std::map<NodeId, Fusion> fusions;  ///< By their ends.

  /// Whether anything reads a value as f32. It is then made as that, and converted for those that read bytes.
  std::vector<bool> wanted_as_floats;
};

/// Whether an op only picks among the codes of its images, so that each channel keeps its meaning.
bool passes_bytes(const Node& node);

/// If a node multiplies an image by a gate for each channel, as in squeeze and excitation, which input the gate is.
std::optional<size_t> gate_of(const Graph& graph, NodeId id);

/// The Conv nodes that a ByteConv could do, and that have another as a neighbour. A lone one would gain nothing for the
/// rounding.
std::set<NodeId> convs_for_bytes(const Graph& graph);

BytePlan plan_bytes(const Graph& graph, const std::set<NodeId>& convs);

}  // namespace hexport::cpu
