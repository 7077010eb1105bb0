#pragma once

#include "compiler/bundle/bundle_writer.h"
#include "compiler/ir/interpreter.h"
#include "runtime/generation/loaded_model.h"

namespace hexport {

/// Runs a model's quantized stages by the simulator.
std::unique_ptr<Decoder> simulated_decoder(const BundleLanguageModel& model, std::shared_ptr<const Machine> machine);

/// The same for a bundle's, with its encoder.
LoadedModel load_simulated(const BundleFile& file, const DecoderOptions& options);

}  // namespace hexport
