#pragma once

#include "decoder/stages.h"

namespace hexport {

/// A decoder that keeps only the tokens, and runs them all again each time: too slow to generate much, but plainly
/// right.
class RerunningDecoder final : public Decoder {
 public:
  /// Gives the logits after each of the last `rows` tokens.
  using Model = std::function<Tensor(Span<const Token> tokens, int64_t rows)>;

  RerunningDecoder(int64_t context, int64_t vocabulary, Model model)
      : Decoder(context, vocabulary), model_(std::move(model)) {}

 private:
  Tensor run(Span<const Token> tokens, Logits wanted) override;

  Model model_;
  std::vector<Token> tokens_;
};

/// The source model as it is, by the interpreter. Both are borrowed.
std::unique_ptr<Decoder> float_decoder(const DecoderModel& model, const Machine& machine);

/// The last `rows` of a stream, as [1, rows, width].
Tensor last_rows(const Tensor& stream, int64_t rows);

}  // namespace hexport
