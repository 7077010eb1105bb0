#pragma once

#include "core/ops/layout.h"
#include "core/steps/step.h"

namespace hexport {

/// Fast where f32 axes [batch..., a..., b...] become [batch..., b..., a...], as between NCHW and NHWC.
struct FastTranspose {
  static void run(const Transpose& op, Inputs in, MutableView out, const Workspace& workspace);
};

struct FastSlice {
  static void run(const Slice& op, Inputs in, MutableView out, const Workspace& workspace);
};

struct FastConcat {
  static void run(const Concat& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
