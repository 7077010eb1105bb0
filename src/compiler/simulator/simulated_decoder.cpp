#include "compiler/simulator/simulated_decoder.h"

#include "compiler/bundle/bundle_reader.h"
#include "compiler/decoder/rerunning_decoder.h"
#include "compiler/simulator/simulation.h"
#include "compiler/targets/htp/decoder/join_stages.h"
#include "compiler/targets/htp/decoder/legalize_stage.h"
#include "compiler/targets/htp/simulate.h"
#include "runtime/generation/npu_tensors.h"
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
    std::vector<Tensor> inputs;
    for (const NodeId id : body.inputs()) inputs.push_back(input_for(body[id], positions));
    const Tensor stream = htp::simulate(body, inputs, *machine_).back();
    const Graph head = htp::join_stages(stages_, stages_.size() - 1, stages_.size(), rows, rows);
    return htp::simulate(head, {last_rows(stream, rows)}, *machine_).back();
  }

  Tensor input_for(const Node& input, Span<const Position> positions) const {
    const Encoding& encoding = input.encoding;
    if (input.name == npu_tensor::kTokens) return Tensor::of({1, std::ssize(positions)}, tokens_of(positions));
    if (input.name == npu_tensor::kEmbeddings) {
      if (!embedding_.present()) fail("the bundle is damaged: it lacks its table of embeddings");
      return encoding.dequantize(encoding.quantize(embed(embedding_, positions)));
    }
    if (input.name == kAdapterAlpha) return Tensor::filled(input.type.shape, adapter_scale());
    if (!is_adapter_tensor(input.name)) return opening_input(input, rope_, std::ssize(positions));
    const Tensor codes = matrix_of(adapter(), input.name);
    return codes.present() ? encoding.dequantize(codes).reshaped(input.type.shape)
                           : Tensor::filled(input.type.shape, 0);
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

Tensor opening_input(const Node& input, const RopeSettings& rope, int64_t tokens) {
  if (input.name == npu_tensor::kMask) return htp::causal_mask(tokens, input.type.shape[2] / tokens);
  const RopeAngles angles(rope, 0, tokens, 1);
  return (input.name == npu_tensor::kCos ? angles.cos : angles.sin).reshaped(input.type.shape);
}

}  // namespace hexport
