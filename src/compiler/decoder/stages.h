#pragma once

#include "compiler/ir/interpreter.h"
#include "compiler/model/decoder_model.h"
#include "runtime/generation/lora/room.h"

namespace hexport {

/// The graph of a block, and for each of its Linears, which has that name, where the weights came from.
struct Block {
  Graph graph;
  std::vector<AdapterSite> sites;
};

/// Makes float graphs of a decoder's parts, for a number of tokens. Every Reshape leaves that number open.
class Stages {
 public:
  /// If `rotated`, the residual stream and each head of the values are turned by a Hadamard matrix, which spreads their
  /// outliers over all channels, and the norms' gains are in the weights. Otherwise the weights stay mapped. Both are
  /// borrowed.
  Stages(const DecoderModel& model, bool rotated, const Machine& machine);

  const DecoderModel& model() const { return model_; }

  /// The table [vocabulary, width] from which x starts.
  Tensor embedding() const;

  /// In place of that table, if rotated: from the source's embeddings [1, tokens, width] to x.
  Graph entrance(int64_t tokens) const;

  /// From x [1, tokens, width], cos and sin [tokens, head size], and Attention's `past`, to the next x. It has no
  /// cache: the keys and values are those of its own tokens. Neurons that are 1 in `apart` get an MLP of their own.
  Block block(size_t index, int64_t tokens, const std::vector<float>& apart = {}) const;

  /// From x to logits [1, tokens, vocabulary].
  Graph head(int64_t tokens) const;

 private:
  class Builder;

  const DecoderModel& model_;
  const Machine& machine_;
  Tensor rotation_, head_rotation_;
};

/// What a block takes after x, for tokens that start a text.
std::vector<Tensor> opening_positions(const RopeSettings& rope, int64_t tokens);

}  // namespace hexport
