#pragma once

#include <set>

#include "compiler/ir/graph.h"

namespace hexport::cpu {

/// kInt4 is for decoders alone.
enum class Precision : uint8_t { kF32, kInt8, kInt4 };

/// Turns each Linear and Conv with constant weights into a step over packed weights, which also does the activation,
/// residual and gate that follow it. The result runs on any CPU. Layers with the names `in_float` stay f32.
Graph lower(Graph graph, Precision precision, const std::set<std::string>& in_float = {});

/// Whether, at kInt8, this Linear or Conv is computed in integers.
bool suits_int8(Value layer);

}  // namespace hexport::cpu
