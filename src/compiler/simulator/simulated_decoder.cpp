#include "compiler/simulator/simulated_decoder.h"

#include "compiler/bundle/bundle_reader.h"
#include "compiler/decoder/rerunning_decoder.h"
#include "compiler/decoder/stages.h"
#include "compiler/simulator/simulation.h"
#include "compiler/targets/htp/decoder/join_stages.h"
#include "compiler/targets/htp/simulate.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

class SimulatedDecoder final : public RerunningDecoder {
 public:
  SimulatedDecoder(const BundleLanguageModel& model, std::shared_ptr<const Machine> machine)
      : RerunningDecoder(model.limits),
        stages_(model.stages),
        rope_(model.rope),
        embedding_(model.embedding),
        machine_(std::move(machine)) {}

 private:
  Tensor rerun(Span<const Position> positions, int64_t rows) const override {
    const int64_t count = std::ssize(positions);
    const Graph body = htp::join_stages(stages_, 0, stages_.size() - 1, count, count);
    const Tensor stream = htp::simulate(body, inputs_for(body, positions), *machine_).back();
    const Graph head = htp::join_stages(stages_, stages_.size() - 1, stages_.size(), rows, rows);
    return htp::simulate(head, {last_rows(stream, rows)}, *machine_).back();
  }

  std::vector<Tensor> inputs_for(const Graph& body, Span<const Position> positions) const {
    const int64_t count = std::ssize(positions);
    const Node& first = body[body.inputs().at(0)];
    const bool embeds = first.port != PortRole::kTokens;
    if (embeds && !embedding_.present()) fail("the bundle is damaged: it lacks its table of embeddings");
    const Tensor given = embeds ? first.encoding.dequantize(first.encoding.quantize(embed(embedding_, positions)))
                                : Tensor::of({count}, tokens_of(positions));
    std::vector<Tensor> inputs = opening_inputs(body, given, {rope_, 0, count, 2});
    for (size_t index = 0; index < inputs.size(); ++index) {
      const Node& input = body[body.inputs()[index]];
      if (input.name == kAdapterAlpha) inputs[index] = Tensor::filled(input.type.shape, adapter_scale());
      if (const Tensor codes = matrix_of(adapter(), input.name); codes.present())
        inputs[index] = input.encoding.dequantize(codes).reshaped(input.type.shape);
    }
    return inputs;
  }

  std::vector<Graph> stages_;
  RopeSettings rope_;
  Tensor embedding_;
  std::shared_ptr<const Machine> machine_;
};

}  // namespace

std::unique_ptr<Decoder> simulated_decoder(const BundleLanguageModel& model, std::shared_ptr<const Machine> machine) {
  return std::make_unique<SimulatedDecoder>(model, std::move(machine));
}

LoadedModel load_simulated(const BundleFile& file, const DecoderOptions& options) {
  const BundleLanguageModel kept{.limits = limits_of(file),
                                 .rope = rope_of(file),
                                 .stages = read_stages(file),
                                 .embedding = embedding_table_of(file)};
  LoadedModel model =
      load_language_model(file, options, simulated_decoder(kept, std::make_shared<HostMachine>(options.threads)));
  model.backend = "sim";
  model.emulated = false;
  if (const std::optional<uint32_t> entry = encoder_of(file); entry && model.sight) {
    const auto encoder = std::make_shared<Simulation>(file, *entry, options.threads, std::vector<Path>());
    model.sight->encode = [encoder](const Tensor& pixels) { return encoder->run({pixels})[0]; };
  }
  return model;
}

}  // namespace hexport
