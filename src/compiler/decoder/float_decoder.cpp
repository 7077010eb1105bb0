#include "compiler/decoder/float_decoder.h"

#include "compiler/decoder/rerunning_decoder.h"

namespace hexport {
namespace {

class FloatDecoder final : public RerunningDecoder {
 public:
  FloatDecoder(const Model& model, const Machine& machine)
      : RerunningDecoder({kMaxContext, model.vocabulary(), model.width()}), model_(model), machine_(machine) {}

 private:
  Tensor rerun(Span<const Position> positions, int64_t rows) const override {
    return float_logits(model_, positions, {model_.rope, 0, std::ssize(positions), 2}, rows, machine_);
  }

  const Model& model_;
  const Machine& machine_;
};

}  // namespace

std::unique_ptr<Decoder> float_decoder(const Model& model, const Machine& machine) {
  return std::make_unique<FloatDecoder>(model, machine);
}

Tensor float_logits(const Model& model, Span<const Position> positions, const RopeAngles& angles, int64_t rows,
                    const Machine& machine) {
  Tensor stream = embed(model.embedding(), positions);
  for (const Graph& source : std::span(model.stages()).subspan(1)) {
    if (&source == &model.stages().back()) stream = last_rows(stream, rows);
    const Graph stage = take_stage(source, stream.shape().rows(), machine);
    stream = interpret(stage, opening_inputs(stage, stream, angles), machine)[0];
  }
  return stream;
}

}  // namespace hexport
