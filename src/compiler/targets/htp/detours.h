#pragma once

// Other ways to write an op of a quantized graph, for when Qualcomm's kernel for it goes wrong. Each keeps the op's
// own encoding and its operands', so the rest of the graph stays as it is, and none depends on the op's shape.

#include <map>

#include "compiler/ir/graph.h"
#include "runtime/qnn/chips.h"

namespace hexport::htp {

struct Detour {
  std::string_view name;
  bool (*applies)(const Graph& graph, const Node& node, const qnn::Chip& chip);
  Value (*write)(const Node& node, std::vector<Value> inputs);
};

/// The cheapest first.
Span<const Detour> all_detours();

using Detours = std::map<NodeId, const Detour*>;

Graph with_detours(const Graph& quantized, const Detours& detours);

}  // namespace hexport::htp
