// An input can fit its own range and still take the model beyond what calibration saw. Results then stop at the end of
// their range, which is the only sign of it.
#pragma once

#include <string>
#include <vector>

#include "core/executor/bundle.h"

namespace hexport {

/// A 16-bit result of the NPU whose range has headroom, so that no right value lies at an end of it but zero.
struct Ceiling {
  uint32_t value = 0;  ///< The node that has it in f32.
  float low = 0;
  float high = 0;
  std::string layer;

  /// Fails, naming the range, if more than a trace of these values lie at an end.
  void check(Span<const float> values) const;
};

/// Those of a quantized graph, by the nodes of `graph`: that graph itself, or the program that was made from it.
std::vector<Ceiling> find_ceilings(const stored::Graph& source, const stored::Graph& graph);

}  // namespace hexport
