#pragma once

#include "core/kernels/kernels.h"
#include "core/ops/attention.h"
#include "core/steps/step.h"

namespace hexport {

/// Some tokens of one head of [batch, tokens, heads * depth].
Matrix head_of(const View& x, int64_t batch, int64_t head, int64_t depth, int64_t first, int64_t count);

/// Its scratch does not depend on the number of tokens: the scores are never stored whole.
struct FastAttention {
  static size_t scratch(const Attention& op, Inputs in, int workers);
  static void run(const Attention& op, Inputs in, MutableView out, const Workspace& workspace);
};

struct FastRope {
  static void run(const Rope& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
