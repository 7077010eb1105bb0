#pragma once

#include "compiler/bundle/bundle_writer.h"
#include "compiler/ir/interpreter.h"

namespace hexport {

/// Runs a model's quantized stages by the simulator.
std::unique_ptr<Decoder> simulated_decoder(const BundleLanguageModel& model, std::shared_ptr<const Machine> machine);

/// One of RoPE's tables, or the mask, for a stage or several joined, and tokens that start a text.
Tensor opening_input(const Node& input, const RopeSettings& rope, int64_t tokens);

}  // namespace hexport
