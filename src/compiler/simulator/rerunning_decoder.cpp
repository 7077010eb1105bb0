#include "compiler/simulator/rerunning_decoder.h"

#include "compiler/bundle/bundle_reader.h"
#include "compiler/decoder/stages.h"
#include "compiler/ir/tensors.h"
#include "compiler/simulator/simulation.h"
#include "compiler/targets/htp/decoder/join_stages.h"
#include "compiler/targets/htp/simulate.h"
#include "runtime/generation/npu_tensors.h"
#include "runtime/generation/rescore.h"
#include "support/common/failure.h"

namespace hexport {

RerunningDecoder::RerunningDecoder(const Model& model, const Machine& machine)
    : Decoder({kMaxContext, model.vocabulary(), model.width()}),
      rope_(model.rope),
      embedding_(model.embedding()),
      stages_(model.stages().size()) {
  run_stage_ = [&](size_t index, const Tensor& given, const RopeAngles& angles) {
    if (index == 0) return given;
    const Graph stage = take_stage(model.stages()[index], given.shape().rows(), machine);
    return interpret(stage, opening_inputs(stage, given, angles), machine)[0];
  };
}

RerunningDecoder::RerunningDecoder(const BundleLanguageModel& model, const std::shared_ptr<const Machine>& machine)
    : Decoder(model.limits), rope_(model.rope), embedding_(model.embedding), stages_(model.stages.size()) {
  run_stage_ = [this, machine, stages = model.stages](size_t index, const Tensor& given, const RopeAngles& angles) {
    const int64_t tokens = given.shape().rows();
    const Graph stage = htp::join_stages(stages, index, index + 1, tokens, tokens);
    drop_mapped_pages();
    std::vector<Tensor> results = htp::simulate(stage, inputs_for(stage, given, angles), *machine);
    for (int64_t row = 0; stage.outputs()[0].name == npu_tensor::kHeadInput && row < tokens; ++row) {
      const int64_t width = results[0].shape()[-1], count = results.back().shape()[-1];
      if (embedding_.shape() != Shape{count, width}) fail("the bundle is damaged: its head does not fit its table");
      rescore_likeliest(results.back().writable().subspan(row * count, count),
                        results[0].values().subspan(row * width, width), embedding_);
    }
    return results.back();
  };
}

std::vector<Tensor> RerunningDecoder::inputs_for(const Graph& stage, const Tensor& given,
                                                 const RopeAngles& angles) const {
  std::vector<Tensor> inputs = opening_inputs(stage, given, angles);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Node& input = stage[stage.inputs()[index]];
    const Tensor codes =
        input.port == PortRole::kEmbeddings ? input.encoding.quantize(given) : matrix_of(adapter(), input.name);
    if (codes.present()) inputs[index] = input.encoding.dequantize(codes).reshaped(input.type.shape);
    if (input.name == kAdapterAlpha) inputs[index] = Tensor::filled(input.type.shape, adapter_scale());
  }
  return inputs;
}

Tensor RerunningDecoder::rerun(Span<const Position> positions, const RopeAngles& angles, int64_t rows) const {
  const int64_t tokens = std::ssize(positions);
  Tensor stream = embedding_.present() ? embed(embedding_, positions) : Tensor::of({tokens, 1}, tokens_of(positions));
  for (size_t stage = 0; stage + 1 < stages_; ++stage) stream = run_stage_(stage, stream, angles);
  stream = rows_of(stream.reshaped({tokens, stream.shape()[-1]}), tokens - rows, rows);
  return run_stage_(stages_ - 1, stream, angles).reshaped({rows, vocabulary()});
}

void RerunningDecoder::run(Span<const Position> positions, int64_t rows, const OnLogits& on_logits) {
  Sequence all = held();
  append(all, positions);
  hand_over(rerun(all, {rope_.for_length(std::ssize(all)), 0, std::ssize(all), 2}, rows).view(), on_logits);
}

LoadedModel load_simulated(const BundleFile& file, const DecoderOptions& options) {
  const BundleLanguageModel kept{.limits = limits_of(file),
                                 .rope = rope_of(file),
                                 .stages = read_stages(file),
                                 .embedding = embedding_table_of(file)};
  LoadedModel model = load_language_model(
      file, options, std::make_unique<RerunningDecoder>(kept, std::make_shared<HostMachine>(options.threads)));
  model.backend = "sim";
  model.emulated = false;
  if (const std::optional<uint32_t> entry = encoder_of(file); entry && model.sight) {
    const auto encoder = std::make_shared<Simulation>(file, *entry, options.threads, std::vector<Path>());
    model.sight->encode = [encoder](const Tensor& pixels) { return encoder->run({pixels})[0]; };
  }
  return model;
}

}  // namespace hexport
