#pragma once

#include "compiler/pipeline/decoder/npu_contexts.h"
#include "compiler/pipeline/npu_build.h"

namespace hexport {

/// Checks each distinct piece of a decoder's quantized stages on the emulator, at the shapes of every variant, and
/// writes another way the ops that depart (compiler/audit). Returns how many pieces that was.
size_t audit_stages(std::vector<Graph>& stages, const ContextPlan& plan, const NpuBuild& npu, const Machine& machine,
                    Reporter& reporter);

}  // namespace hexport
