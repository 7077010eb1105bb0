#include "models/import/decoder/import_decoder.h"

#include "compiler/ir/build.h"
#include "core/ops/gather.h"
#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/unread_weights.h"
#include "models/import/decoder/block.h"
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

DecoderFamily family_in(const Settings& config) {
  return find_decoder_family(config.get<std::string>("model_type", "llama"));
}

Model import_vision_language_decoder(Checkpoint& checkpoint) {
  constexpr Token kUsualImageToken = 128257;
  constexpr std::string_view kDecoder = "model.text_model.";
  const Settings config = decoder_config(checkpoint);
  if (family_in(config) == nullptr)
    fail("{}: hexport has no decoder of the type '{}'", config.source(), config.get<std::string>("model_type"));
  Model decoder = describe_decoder(checkpoint);
  decoder.vision = {read_tiling(checkpoint), checkpoint.config().get("image_token_id", kUsualImageToken)};
  std::map<std::string, Tensor> weights;
  for (auto& [name, weight] : checkpoint.read_weights()) {
    if (name.starts_with("model.vision_model.") || name.starts_with("model.connector.")) continue;  // The encoder's.
    weights[name.starts_with(kDecoder) ? "model." + name.substr(kDecoder.size()) : name] = std::move(weight);
  }
  Json settings = config.json();  // The head is the whole model's, whatever the section says.
  settings["tie_word_embeddings"] = true;
  take_decoder_weights({settings, config.source()}, std::move(weights), decoder, checkpoint.reporter());
  return decoder;
}

}  // namespace

void take_decoder_weights(const Settings& config, std::map<std::string, Tensor> weights, Model& model,
                          Reporter& reporter) {
  constexpr int64_t kMostBlocks = 1024;
  Component& decoder = model.components.emplace_back(Component{model});
  DecoderWeights remaining{std::move(weights), decoder};
  const auto [embedding, head] = take_tables(config, remaining);
  decoder.stages = {lookup_in(embedding)};
  for (int64_t index = 0; index < config.count("num_hidden_layers", kMostBlocks); ++index) {
    Graph& stage = decoder.stages.emplace_back();
    Block block(config, model.rope.head_size, remaining, fmt::format("layers.{}.", index), stage);
    stage.add_output("x", as_port(PortRole::kStream, family_in(config)(block, block.stream())));
  }
  Graph& last = decoder.stages.emplace_back();
  Block block(config, model.rope.head_size, remaining, "", last);
  const Value normed = block.norm(block.stream(), "norm");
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
  if (find_decoder_family(checkpoint.config().get<std::string>("model_type", "")) == nullptr)
    return is_vision_language_model(checkpoint) ? std::optional(import_vision_language_decoder(checkpoint))
                                                : std::nullopt;
  Model decoder = describe_decoder(checkpoint);
  take_decoder_weights(checkpoint.config(), checkpoint.read_weights(), decoder, reporter);
  return decoder;
} catch (const UnknownCheckpoint&) {
  return std::nullopt;  // Whatever tries it as a network says why not.
}

}  // namespace hexport
