#include "compiler/decoder/float_decoder.h"

#include "compiler/decoder/rerunning_decoder.h"

namespace hexport {
namespace {

class FloatDecoder final : public RerunningDecoder {
 public:
  FloatDecoder(const DecoderModel& model, const Machine& machine)
      : RerunningDecoder({kMaxContext, model.vocabulary(), model.width()}), model_(model), machine_(machine) {}

 private:
  Tensor rerun(Span<const Position> positions, int64_t rows) const override {
    std::vector<Tensor> inputs = opening_positions(model_.rope, std::ssize(positions));
    inputs.insert(inputs.begin(), embed(model_.embedding, positions));
    return float_logits(model_, std::move(inputs), rows, machine_);
  }

  const DecoderModel& model_;
  const Machine& machine_;
};

}  // namespace

std::unique_ptr<Decoder> float_decoder(const DecoderModel& model, const Machine& machine) {
  return std::make_unique<FloatDecoder>(model, machine);
}

Tensor float_logits(const DecoderModel& model, std::vector<Tensor> inputs, int64_t rows, const Machine& machine) {
  const Stages stages(model, /*rotated=*/false, machine);
  const int64_t tokens = inputs[0].shape().rows();
  for (size_t index = 0; index < model.blocks.size(); ++index)
    inputs[0] = interpret(stages.block(index, tokens).graph, inputs, machine)[0];
  return interpret(stages.head(rows), {last_rows(inputs[0], rows)}, machine)[0];
}

}  // namespace hexport
