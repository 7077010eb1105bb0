#pragma once

#include "compiler/ir/interpreter.h"

namespace hexport::htp {

/// Runs a quantized graph as the NPU would, about fifty times faster than Qualcomm's emulator. Each op is computed in
/// f32 and then given the errors that were measured of its kernel, so results are alike in kind and size, not bit for
/// bit. The observer sees each value after that.
std::vector<Tensor> simulate(const Graph& quantized, const std::vector<Tensor>& inputs, const Machine& machine,
                             const Observer& observe = {});

}  // namespace hexport::htp
