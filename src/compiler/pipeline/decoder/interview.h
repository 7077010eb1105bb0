#pragma once

#include "compiler/decoder/divergence.h"
#include "compiler/pipeline/decoder/decoder_data.h"
#include "runtime/generation/loaded_model.h"

namespace hexport {

struct DecoderTrial {
  int64_t most_tokens = 12 * kExcerptLength;              ///< Of text.
  std::string question = "Can you describe this image?";  ///< About each photo, or file of embeddings.
  int most_tiles = 0;
};

/// Compares a compiled model with its source: on text, and on the float model's own greedy answer about each photo or
/// file of embeddings. Each model sees a photo through its own encoder.
Divergence compare_predictions(const LoadedModel& compiled, const Model& model, const DecoderData& data,
                               const DecoderTrial& trial, const Machine& machine, Reporter& reporter);

}  // namespace hexport
