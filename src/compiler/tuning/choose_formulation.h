#pragma once

#include "compiler/npu_build.h"
#include "targets/htp/formulation.h"
#include "targets/htp/precision.h"

namespace hexport {

/// Tries each variation in turn on the model's first blocks, and keeps those that lower Qualcomm's estimate.
htp::Formulation choose_formulation(const Graph& model, const htp::Precision& precision, const NpuBuild& npu,
                                    Reporter& reporter);

}  // namespace hexport
