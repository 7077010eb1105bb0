#pragma once

#include <optional>

#include "compiler/ir/graph.h"

namespace hexport::htp {

/// Where a node of a legalized graph runs, before quantization or after.
enum class Place : uint8_t {
  /// Constants and inputs; what only rearranges an input or puts an output together; what is computed from integer
  /// inputs before any weights see it, such as a mask; integers that are made from the results; and
  /// whatever is marked `on_host`.
  kHost,
  kNpu,
  /// On the host because the NPU cannot run it.
  kFallback,
};

std::vector<Place> place_nodes(const Graph& graph);

/// In the user's terms, which know nothing of our ops.
struct Hindrance {
  const char* reason;
  const char* remedy = "express it with other operators";
};

/// Why the NPU cannot run an op of a legalized graph, if it cannot.
std::optional<Hindrance> why_not_on_npu(const Graph& graph, NodeId id);

/// A Cast from f32 to f32, which only changes the encoding.
bool is_conversion(const Graph& graph, NodeId id);

inline constexpr int kMaxNpuRank = 4;  // A fifth axis is accepted, and can cost ten thousand times as much.

}  // namespace hexport::htp
