#pragma once

#include "ops/normalize.h"
#include "steps/step.h"

namespace hexport {

struct FastNorm {
  static void run(const Norm& op, Inputs in, MutableView out, const Workspace& workspace);
};

struct FastSoftmax {
  static void run(const Softmax& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
