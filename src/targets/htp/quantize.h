#pragma once

#include "graph/graph.h"
#include "qnn/chips.h"
#include "quant/range.h"

namespace hexport::htp {

struct Precision {
  std::string_view name;
  DType weights;
  DType activations;
};

inline constexpr Precision kPrecisions[] = {{"w8a16", DType::kI8, DType::kU16},
                                            {"w8a8", DType::kI8, DType::kU8},
                                            {"w16a16", DType::kI16, DType::kU16},
                                            {"fp16", DType::kF16, DType::kF16}};

/// Fails, saying what to use instead, if the chip cannot run it.
void check_supported(const Precision& precision, const qnn::Chip& chip);

/// Whether the op only moves elements. On the NPU its output must have its input's encoding: given another, Transpose
/// and Reshape pass every check and do not requantize.
bool keeps_encoding(const Op& op);

/// Gives each f32 value of a legalized graph an encoding that the chip computes correctly with, and turns the constants
/// into codes. `ranges` has one for each node.
Graph quantize(const Graph& graph, std::vector<Range> ranges, const Precision& precision, const qnn::Chip& chip);

}  // namespace hexport::htp
