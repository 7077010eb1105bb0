#pragma once

#include <hexport/micro.h>

#include "core/kernels/kernels.h"
#include "core/steps/step.h"

/// All that an op brings into a firmware. Nothing else refers to its step or its kernels.
struct HexportMicroOp {
  hexport::StepKind step;
  void (*add_kernels)(hexport::Kernels& table);
};
