#pragma once

#include "graph/interpreter.h"
#include "import/decoder/decoder_model.h"

namespace hexport {

/// Makes float graphs of a decoder's parts, for a number of tokens. Every Reshape leaves that number open.
class Stages {
 public:
  /// If `rotated`, the residual stream is turned by a Hadamard matrix, which spreads its outliers over all channels,
  /// and the norms' gains are in the weights. Otherwise the weights stay mapped. Both are borrowed.
  Stages(const DecoderModel& model, bool rotated, const Machine& machine);

  const DecoderModel& model() const { return model_; }

  /// [width, width], orthogonal: the stream is linear(the source's stream, this). Absent unless rotated.
  const Tensor& rotation() const { return rotation_; }

  /// The table [vocabulary, width].
  Tensor embedding() const;

  /// From x [1, tokens, width], cos and sin [tokens, head size], and Attention's `past`, to the next x. It has no
  /// cache: the keys and values are those of its own tokens.
  Graph block(size_t index, int64_t tokens) const;

  /// From x to logits [1, tokens, vocabulary].
  Graph head(int64_t tokens) const;

 private:
  class Builder;

  const DecoderModel& model_;
  const Machine& machine_;
  Tensor rotation_;
};

/// What a block takes after x, for tokens that start a text.
std::vector<Tensor> opening_positions(const RopeSettings& rope, int64_t tokens);

/// The rows of a table of any type for these tokens, as f32 [1, tokens, width].
Tensor embed(const Tensor& table, Span<const Token> tokens);

}  // namespace hexport
