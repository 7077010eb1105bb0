#pragma once

#include "compiler/bundle/bundle_writer.h"
#include "compiler/ir/interpreter.h"
#include "compiler/model/model.h"
#include "compiler/pipeline/samples.h"
#include "runtime/generation/conversation.h"
#include "runtime/generation/embeddings_file.h"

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

}  // namespace hexport
