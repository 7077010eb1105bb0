#pragma once

#include "ops/conv.h"
#include "steps/step.h"

namespace hexport {

/// Packs its weights each time that it runs.
struct FastConv {
  static size_t scratch(const Conv& op, Inputs in, int workers);
  static void run(const Conv& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
