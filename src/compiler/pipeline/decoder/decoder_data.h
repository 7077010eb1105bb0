#pragma once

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

  /// By their names. A folder stands for the photos and arrays in it. Fails on photos for a model that takes none.
  DecoderData(const Data& sources, const Model& model, Reporter& reporter);
};

/// With the float encoder. It and the machine are borrowed.
Sight float_sight(const Vision& vision, const Component& encoder, const Machine& machine);

/// The model's own chat template, if it has one.
Conversation::Style own_style(const Model& model, const Sampling& sampling);

}  // namespace hexport
