// What a language model is calibrated on and judged by.
#pragma once

#include "compiler/bundle/bundle_writer.h"
#include "compiler/decoder/divergence.h"
#include "compiler/decoder/excerpts.h"
#include "compiler/ir/interpreter.h"
#include "compiler/model/model.h"
#include "compiler/pipeline/layer_errors.h"
#include "compiler/pipeline/samples.h"
#include "compiler/quant/dataset.h"
#include "runtime/generation/conversation.h"
#include "runtime/generation/embeddings_file.h"
#include "runtime/generation/loaded_model.h"

namespace hexport {

/// What a language model is calibrated or verified on.
struct DecoderData {
  std::vector<Path> texts;
  Data photos;
  std::vector<EmbeddingsFile> embeddings;

  /// By their names. Fails on photos for a model that takes none.
  DecoderData(const Data& listed, const Model& model);
};

/// With the float encoder, if the model has one. It and the machine are borrowed.
std::optional<Sight> float_sight(const Model& model, const Machine& machine);

/// What a bundle says of a decoder before it is compiled.
BundleLanguageModel describe_language_model(const Model& model, int64_t context);

/// The model's own chat template, if it has one.
Conversation::Style own_style(const Model& model, const Sampling& sampling);

struct CalibrationText {
  Excerpts fitting;
  Excerpts held_out;  ///< The same, if there is too little to spare any.
};

/// Takes an even spread of the data, so that time and memory do not grow with it. Photos and embeddings come with what
/// the model itself says about them. Empty if there is no data.
CalibrationText make_calibration_text(const DecoderData& data, const Model& model, int64_t context,
                                      const Machine& machine, Reporter& reporter);

/// For an encoder: whole photos and details of photos, by turns.
Dataset calibration_tiles(const Data& photos, const Sight& sight);

/// Excerpts of the draft's whole context, in which it is shown photos or embeddings from all over the data, and answers
/// questions about them.
Excerpts converse_about(const DecoderData& data, size_t count, const Model& model, Decoder& draft,
                        const Machine& machine, Reporter& reporter);

struct DecoderTrial {
  int64_t most_tokens = 12 * kExcerptLength;              ///< Of text.
  std::string question = "Can you describe this image?";  ///< About each photo, or file of embeddings.
  int most_tiles = 0;
};

/// Compares a compiled model with its source: on text, and on the float model's own greedy answer about each photo or
/// file of embeddings. Each model sees a photo through its own encoder.
Divergence compare_predictions(const LoadedModel& compiled, const Model& model, const DecoderData& data,
                               const DecoderTrial& trial, const Machine& machine, Reporter& reporter);

/// Compares each layer of a bundle's decoder with the model's, on the start of the first text, or else on made-up
/// tokens. No adapter is attached. Fails if the bundle's rewrites were not made for this model.
std::vector<LayerError> trace_stages(const BundleFile& file, const Model& model, const DecoderData& data,
                                     const Machine& machine);

}  // namespace hexport
