#pragma once

#include "compiler/model/model.h"
#include "compiler/pipeline/npu_build.h"
#include "compiler/targets/htp/precision.h"

namespace hexport {

/// Qualcomm's compiler fails on some graphs that its validator accepts. This has it compile one block of each kind,
/// with made-up ranges, and fails if it cannot however the layer to blame is written.
void rehearse(const Component& network, const htp::Precision& precision, const NpuBuild& npu, const Machine& machine);

}  // namespace hexport
