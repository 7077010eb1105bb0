#pragma once

#include "compiler/pipeline/decoder/decoder_data.h"
#include "compiler/pipeline/layer_errors.h"

namespace hexport {

/// Compares each layer of a bundle's decoder with the model's, on the start of the first text, or else on made-up
/// tokens. No adapter is attached. Fails if the bundle's rewrites were not made for this model.
std::vector<LayerError> trace_stages(const BundleFile& file, const Model& model, const DecoderData& data,
                                     const Machine& machine);

}  // namespace hexport
