#include "decoder/rerunning_decoder.h"

namespace hexport {

Tensor RerunningDecoder::run(Span<const Token> tokens, Logits wanted) {
  tokens_.resize(length());
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  const int64_t rows = wanted == Logits::kAll ? std::ssize(tokens) : 1;
  return model_(tokens_, rows).reshaped({rows, vocabulary()});
}

std::unique_ptr<Decoder> float_decoder(const DecoderModel& model, const Machine& machine) {
  const auto run = [&](Span<const Token> tokens, int64_t rows) {
    const Stages stages(model, false, machine);
    std::vector<Tensor> inputs = opening_positions(model.rope, std::ssize(tokens));
    inputs.insert(inputs.begin(), embed(model.embedding, tokens));
    for (size_t index = 0; index < model.blocks.size(); ++index)
      inputs[0] = interpret(stages.block(index, std::ssize(tokens)), inputs, machine)[0];
    return interpret(stages.head(rows), {last_rows(inputs[0], rows)}, machine)[0];
  };
  return std::make_unique<RerunningDecoder>(kMaxContext, model.vocabulary(), run);
}

Tensor last_rows(const Tensor& stream, int64_t rows) {
  const Type type{stream.dtype(), {1, rows, stream.shape()[-1]}};
  return {type, stream.bytes().part(stream.bytes().size() - type.bytes(), type.bytes())};
}

}  // namespace hexport
