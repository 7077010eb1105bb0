#pragma once

#include "core/ops/conv.h"
#include "core/steps/step.h"

namespace hexport {

/// Packs its weights each time that it runs.
struct FastConv {
  static size_t scratch(const Conv& op, Inputs in, int workers);
  static void run(const Conv& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
