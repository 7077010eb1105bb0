// CLIP and SigLIP: a tower for photos and one for texts, whose embeddings match.

#include <cmath>

#include "core/ops/cast.h"
#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/layers.h"
#include "models/import/checkpoint/text_encoder.h"
#include "models/import/checkpoint/vision_transformer.h"
#include "models/import/families/architectures.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/text/tokenizer.h"

namespace hexport {
namespace {

Network::Renames tower_renames(bool for_text) {
  return {{for_text ? "vision_model." : "text_model.", "other."},
          {for_text ? "visual_projection" : "text_projection", "other.projection"},
          {"vision_model.", ""},
          {"text_model.", ""},
          {"visual_projection", "projection"},
          {"text_projection", "projection"},
          {"encoder.layers.", "layer."},
          {"patch_embedding", "patch_embeddings"},
          {"token_embedding", "word_embeddings"},
          {"position_embedding.weight", for_text ? "position_embeddings.weight" : "position_embeddings"},
          {"class_embedding", "cls_token"},
          {"self_attn", "attention"},
          {"out_proj", "o_proj"},
          {"head.mlp.", "head."},
          {"mlp.fc1", "mlp.up_proj"},
          {"mlp.fc2", "mlp.down_proj"},
          {"final_layer_norm", "norm"},
          {"layer_norm", "norm"},
          {"pre_layrnorm", "pre_norm"},
          {"post_layernorm", "norm"},
          {"in_proj_", "in_proj."}};
}

VitSettings tower_settings(const Settings& config, bool is_clip, bool for_text) {
  constexpr float kQuickGelu = 1.702f;  // That is a SiLU at this scale.
  const char* usual = is_clip ? "quick_gelu" : "gelu_pytorch_tanh";
  const bool is_quick = config.get<std::string>("hidden_act", usual) == "quick_gelu";
  return {.blocks = config.count("num_hidden_layers", kMaxBlocks, 12),
          .heads = config.count("num_attention_heads", kMaxHeads, is_clip && for_text ? 8 : 12),
          .epsilon = config.get("layer_norm_eps", is_clip ? 1e-5f : 1e-6f),
          .activation = is_quick ? Unary::Function::kSilu : activation_in(config, "hidden_act", usual),
          .activation_scale = is_quick ? kQuickGelu : 1,
          .patch_bias = !is_clip,
          .class_token = is_clip};
}

/// SigLIP's: one learned query attends to all the patches.
Value pool_by_probe(Network& network, const VitSettings& settings, Value patches) {
  network.unfuse("in_proj", {"q_proj", "k_proj", "v_proj"});
  const Value probe = for_each_photo(network.weight("head.probe"), patches.shape()[0]);
  const Value x = attend(network, "head.attention", settings.heads, probe, patches, patches);
  const Value normed = network.layer_norm(x, "head.layernorm", settings.epsilon);
  return reshape(x + feed_forward(network, "head", settings.activation, normed), {patches.shape()[0], -1});
}

Token end_token_of(const TextSettings& text) {
  const Tokenizer tokenizer(text.tokenizer.text(), "tokenizer.json", Tokenizer::Use::kEncoding);
  if (tokenizer.suffix().empty()) fail("CLIP's tokenizer.json puts no token after a text");
  return tokenizer.suffix().front();
}

/// SigLIP reads all of its padding, and takes the last position. CLIP's tokens see only those before them, and it takes
/// the first that ends the text.
Value encode_text(Network& network, const VitSettings& settings, bool is_clip, Token end) {
  const int64_t length = network.shape_of("embeddings.position_embeddings.weight", 2)[0];
  Value x = embed_tokens(network, length);
  const auto hides_later = [](int64_t query, int64_t /*column*/, int64_t key) {
    return key > query ? kHiddenScore : 0;
  };
  const Value causal =
      is_clip ? reshape(table_over(network.graph(), {1, length, 1, length}, hides_later), {1, 1, length, length})
              : Value();
  for (int64_t index = 0; index < settings.blocks; ++index)
    x = transformer_block(network, settings, index, x, {}, causal);
  if (!is_clip)
    return network.linear(network.layer_norm(reshape(slice(x, 1, length - 1, 1), {1, -1}), "norm", settings.epsilon),
                          "head");
  const Value ids = network.graph().value(network.graph().inputs()[0]);
  const Value ends =
      add_op(Cast{}, {binary(Binary::Function::kEqual, add_op(Cast{}, {ids}), scalar(x, static_cast<float>(end)))});
  const auto precedes = [](int64_t from, int64_t /*column*/, int64_t to) { return from < to; };
  const Value earlier_ends = weighted_sum(table_over(network.graph(), {1, length, 1, length}, precedes), ends);
  const Value is_last = ends * relu(scalar(x, 1) - earlier_ends);
  return network.linear(network.layer_norm(weighted_sum(x, is_last), "norm", settings.epsilon), "projection", false);
}

}  // namespace

Component import_clip(Checkpoint& checkpoint, const ImportOptions& options) {
  const Settings& config = checkpoint.config();
  const bool is_clip = config.get<std::string>("model_type") == "clip", for_text = options.text_tower;
  if (join(config.get("architectures", std::vector<std::string>())).ends_with("Classification"))
    refuse_variant(config, "CLIP and SigLIP only with both of their towers");
  const ImageProcessor processor = is_clip ? ImageProcessor::kClip : ImageProcessor::kSiglip;
  Network network(checkpoint, tower_renames(for_text),
                  for_text ? std::nullopt : std::optional(read_preprocessing(checkpoint, processor, options)),
                  options.batch);
  network.drop("other.");
  const char* section = for_text ? "text_config" : "vision_config";
  const VitSettings settings = tower_settings(
      config.has(section) ? config.section(section) : Settings(Json::object(), config.source()), is_clip, for_text);

  const std::optional<TextSettings> text = read_text_settings(checkpoint);
  std::optional<VisionTransformer> vision;
  if (!for_text) vision.emplace(network, settings);
  const Value pooled = for_text
                           ? encode_text(network, settings, is_clip, is_clip ? end_token_of(text.value()) : kNoToken)
                       : is_clip ? network.linear(vision->class_token(), "projection", false)
                                 : pool_by_probe(network, settings, vision->tokens());
  network.graph().set_scope("embedding");
  network.graph().add_output("embedding", to_unit_length(pooled));
  if (vision) vision->output_layers(options.layers);

  const auto number = [&](const char* name) { return network.weight(name).tensor().values()[0]; };
  const Decoding matching{.task = Task::kEmbed,
                          .layout = is_clip ? Layout::kSoftmaxMatch : Layout::kSigmoidMatch,
                          .scale = std::exp(number("logit_scale")),
                          .bias = is_clip ? 0 : number("logit_bias")};
  network.model().decoding = text ? matching : Decoding{Task::kEmbed};
  if (for_text) network.model().text = text;
  return network.finish();
}

}  // namespace hexport
