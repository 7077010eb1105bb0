#pragma once

#include "core/ops/cast.h"
#include "core/steps/step.h"

namespace hexport {

// Both are fast for codes of 8 bits.

struct FastQuantize {
  static void run(const Quantize& op, Inputs in, MutableView out, const Workspace& workspace);
};

struct FastDequantize {
  static void run(const Dequantize& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
