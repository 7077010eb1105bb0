#pragma once

#include "ops/attention.h"
#include "steps/step.h"

namespace hexport {

/// Its scratch does not depend on the number of tokens: the scores are never stored whole.
struct FastAttention {
  static size_t scratch(const Attention& op, Inputs in, int workers);
  static void run(const Attention& op, Inputs in, MutableView out, const Workspace& workspace);
};

struct FastRope {
  static void run(const Rope& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
