#pragma once

#include "core/ops/resize.h"
#include "core/steps/step.h"

namespace hexport {

/// Fast for the nearest pixel, and for linear filters that read two pixels along each axis.
struct FastResize {
  static void run(const Resize& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
