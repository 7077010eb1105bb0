#pragma once

#include "compiler/pipeline/npu_build.h"
#include "compiler/targets/htp/formulation.h"
#include "compiler/targets/htp/precision.h"

namespace hexport {

/// Tries each variation in turn on the model's first blocks, and keeps those that lower Qualcomm's estimate.
htp::Formulation choose_formulation(const Graph& model, const htp::Precision& precision, const NpuBuild& npu,
                                    Reporter& reporter);

}  // namespace hexport
