// What the host hands to the NPU must fit an encoding that calibration chose. Beyond it, values are clipped with no
// sign.
#pragma once

#include <string>
#include <vector>

#include "core/executor/bundle.h"

namespace hexport {

/// A value that the host encodes for the NPU.
struct Handover {
  uint32_t value = 0;  ///< Its node.
  float low = 0;
  float high = 0;
  std::string subject;  ///< For messages.

  /// Fails, naming the range, if it would clip any of these values by more than a trace.
  void check(Span<const float> values) const;
};

/// Those of a program, or of a quantized graph.
std::vector<Handover> find_handovers(const stored::Graph& graph);

}  // namespace hexport
