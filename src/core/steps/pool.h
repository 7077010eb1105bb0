#pragma once

#include "core/ops/pool.h"
#include "core/ops/reduce.h"
#include "core/steps/step.h"

namespace hexport {

struct FastPool {
  static void run(const Pool& op, Inputs in, MutableView out, const Workspace& workspace);
};

/// Fast for the sum, mean or largest of f32 over axes that others follow, as in a global pool.
struct FastReduce {
  static void run(const Reduce& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
