#include "models/import/decoder/import_decoder.h"

#include "compiler/ir/build.h"
#include "core/ops/gather.h"
#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/unread_weights.h"
#include "models/import/decoder/family.h"
#include "models/import/families/architectures.h"
#include "models/import/hub_onnx.h"
#include "support/common/text.h"
#include "support/platform/file.h"

namespace hexport {
namespace {

/// The embedding and the head. Where the configuration ties the two, Transformers lets either stand for both, but keeps
/// them apart if they differ.
std::pair<Tensor, Tensor> take_tables(const Settings& config, DecoderWeights& weights) {
  const std::string embedding = "model.embed_tokens.weight", head = "lm_head.weight";
  const Shape shape{config.count("vocab_size", INT32_MAX), config.count("hidden_size", INT32_MAX)};
  const bool tied = config.get("tie_word_embeddings", false);
  std::map<std::string, Tensor>& unread = weights.unread;
  const Tensor table =
      weights.take(tied && !unread.contains(embedding) && unread.contains(head) ? head : embedding, shape);
  if (tied && unread.contains(head) && are_identical(unread.at(head), table)) unread.erase(head);
  return {table, tied && !unread.contains(head) ? table : weights.take(head, shape)};
}

Graph lookup_in(const Tensor& table) {
  Graph stage;
  const Value tokens = as_port(PortRole::kTokens, stage.add_input("tokens", {DType::kI32, {1, kNominalTokens}}));
  stage.set_scope("embed_tokens");
  stage.add_output("x", as_port(PortRole::kStream, add_op(Gather{}, {stage.add_constant(table), tokens})));
  return stage;
}

/// The decoder of a checkpoint that has an encoder too. The head is the whole model's, whatever its section says.
Model import_inner_decoder(Checkpoint& checkpoint) {
  constexpr std::string_view kDecoders[] = {"model.text_model.", "model.language_model.", "language_model.model.",
                                            "language_model."};
  constexpr std::string_view kEncoders[] = {"vision_model.", "connector.", "vision_tower.", "multi_modal_projector."};
  const Settings config = decoder_config(checkpoint);
  Model decoder = describe_decoder(checkpoint);
  std::map<std::string, Tensor> weights;
  for (auto& [stored_name, weight] : checkpoint.read_weights()) {
    const std::string& name = stored_name;
    if (std::ranges::any_of(kEncoders, [&](std::string_view part) { return name.find(part) != std::string::npos; }))
      continue;
    const auto* const prefix =
        std::ranges::find_if(kDecoders, [&](std::string_view one) { return name.starts_with(one); });
    weights[name.ends_with("lm_head.weight") ? "lm_head.weight"
            : prefix != std::end(kDecoders)  ? "model." + name.substr(prefix->size())
                                             : name] = std::move(weight);
  }
  Json settings = config.json();
  settings["tie_word_embeddings"] = true;
  take_decoder_weights({settings, config.source()}, std::move(weights), decoder, checkpoint.reporter());
  return decoder;
}

Vision read_vision(Checkpoint& checkpoint) {
  const Settings& config = checkpoint.config();
  if (config.get<std::string>("model_type") != "fast_vlm")
    return {read_tiling(checkpoint), config.get("image_token_id", 128257)};
  const Preprocessing steps = read_preprocessing(checkpoint, ImageProcessor::kClip, {});
  if (steps.width != steps.height) fail("{}: the encoder's photos must be square", checkpoint.name());
  return {{.side = steps.width}, config.get("image_token_index", 151646), true};
}

}  // namespace

void take_decoder_weights(const Settings& config, std::map<std::string, Tensor> weights, Model& model,
                          Reporter& reporter) {
  const DecoderFamily& family = family_in(config);
  const RopeConfig rope(config);
  Component& decoder = model.components.emplace_back(Component{model});
  DecoderWeights remaining{std::move(weights), decoder};
  const auto [embedding, head] = take_tables(config, remaining);
  decoder.stages = {lookup_in(embedding)};
  for (int64_t index = 0; index < config.count("num_hidden_layers", kMaxDecoderBlocks); ++index) {
    Graph& stage = decoder.stages.emplace_back();
    Block block(config, rope, remaining, index, stage);
    stage.add_output("x", as_port(PortRole::kStream, family.build(block, block.stream())));
    stage = stage.pruned();
  }
  Graph& last = decoder.stages.emplace_back();
  Block block(config, rope, remaining, Block::kEnding, last);
  const Value normed = family.ending(block, block.stream());
  last.set_scope("lm_head");
  last.add_output("logits", linear(normed, last.add_constant(head)));

  std::set<std::string> unread;
  for (const auto& [name, weight] : remaining.unread) unread.insert(name);
  refuse_unread_weights(model.name, unread, reporter);
  model.float_bytes = decoder.float_bytes;
}

std::optional<Model> import_decoder(const std::string& model, Reporter& reporter) try {
  if (is_file(model) || lower_case(model).ends_with(".onnx")) return std::nullopt;
  Checkpoint checkpoint(model, reporter);
  const auto type = checkpoint.config().get<std::string>("model_type", "");
  if (type == "gemma3") {
    reporter.note(fmt::format("{} is compiled for text alone, without its encoder of photos", checkpoint.name()));
    return import_inner_decoder(checkpoint);
  }
  if (find_decoder_family(type) == nullptr) {
    if (!is_vision_language_model(checkpoint)) return std::nullopt;
    const Vision vision = read_vision(checkpoint);
    Model decoder = import_inner_decoder(checkpoint);
    decoder.vision = vision;
    return decoder;
  }
  Model decoder = describe_decoder(checkpoint);
  take_decoder_weights(decoder_config(checkpoint), checkpoint.read_weights(), decoder, reporter);
  return decoder;
} catch (const UnknownCheckpoint&) {
  return std::nullopt;  // Whatever tries it as a network says why not.
}

}  // namespace hexport
