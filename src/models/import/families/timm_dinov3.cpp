#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/timm.h"
#include "models/import/checkpoint/vision_transformer.h"
#include "models/import/families/architectures.h"

namespace hexport {
namespace {

constexpr float kTimmDinov3Epsilon = 1e-5f;  // Fixed in each of timm's DINOv3 architectures.

/// The one size that the weights do not show.
int64_t timm_heads(const Settings& config, const Settings& arguments) {
  constexpr std::pair<std::string_view, int64_t> kHeads[] = {{"vit_tiny", 3},   {"vit_small", 6}, {"vit_base", 12},
                                                             {"vit_large", 16}, {"vit_huge", 20}, {"vit_7b", 32}};
  if (arguments.has("num_heads")) return arguments.count("num_heads", kMaxHeads);
  const auto architecture = config.get<std::string>("architecture");
  for (const auto& [size, heads] : kHeads) {
    if (architecture.starts_with(size)) return heads;
  }
  fail("{}: hexport does not know how many heads {} has\n  add num_heads to its model_args", config.source(),
       architecture);
}

Settings read_dinov3_arguments(const Settings& config) {
  Settings arguments = read_timm_arguments(config, {"img_size",
                                                    "dynamic_img_size",
                                                    "patch_size",
                                                    "embed_dim",
                                                    "depth",
                                                    "num_heads",
                                                    "qkv_bias",
                                                    "qkv_fused",
                                                    "mlp_ratio",
                                                    "swiglu_mlp",
                                                    "swiglu_align_to",
                                                    "init_values",
                                                    "head_init_scale",
                                                    "num_reg_tokens",
                                                    "use_fc_norm",
                                                    "use_post_transformer_norm",
                                                    "rope_temperature",
                                                    "rope_grid_offset",
                                                    "rope_rotate_half",
                                                    "rope_shift_coords",
                                                    "rope_jitter_coords",
                                                    "rope_rescale_coords"});
  if (!arguments.get("rope_rotate_half", true)) refuse_timm_setting(config, "rope_rotate_half", false);
  return arguments;
}

/// timm fuses the queries, keys and values, and in one of its SwiGLUs the gate and what it gates.
void unfuse_timm_weights(Network& network) {
  network.unfuse("qkv", {"q_proj", "k_proj", "v_proj"});
  if (network.shape_of("layer.0.mlp.up_proj.weight", 2)[0] ==
      2 * network.shape_of("layer.0.mlp.down_proj.weight", 2)[1]) {
    network.unfuse("up_proj", {"gate_proj", "up_proj"});
  }
}

Value pool_as_timm(const VisionTransformer& model, const Settings& config, const std::string& pooling) {
  if (pooling == "token") return model.class_token();
  if (pooling == "avg") return model.mean_patch();
  if (pooling == "max") return model.max_patch();
  if (pooling != "avgmax") refuse_timm_setting(config, "global_pool", pooling);
  const Value sum = model.mean_patch() + model.max_patch();
  return sum * scalar(sum, 0.5f);
}

}  // namespace

Component import_timm_dinov3(Checkpoint& checkpoint, const ImportOptions& options) {
  const Network::Renames renames = {{"cls_token", "embeddings.cls_token"},
                                    {"reg_token", "embeddings.register_tokens"},
                                    {"patch_embed.proj", "embeddings.patch_embeddings"},
                                    {"blocks.", "layer."},
                                    {"attn.proj", "attn.o_proj"},
                                    {"attn.", "attention."},
                                    {"q_bias", "q_proj.bias"},
                                    {"v_bias", "v_proj.bias"},
                                    {"gamma_1", "layer_scale1.lambda1"},
                                    {"gamma_2", "layer_scale2.lambda1"},
                                    {"fc1_g", "gate_proj"},
                                    {"fc1_x", "up_proj"},
                                    {"fc1", "up_proj"},
                                    {"fc2", "down_proj"}};
  const Settings& config = checkpoint.config();
  const Settings arguments = read_dinov3_arguments(config);
  Network network(checkpoint, renames, read_timm_preprocessing(config, options), options.batch);
  unfuse_timm_weights(network);

  const bool gated = network.has("layer.0.mlp.gate_proj.weight");
  VisionTransformer model(
      network, {.blocks = network.count_layers([](int block) { return fmt::format("layer.{}.norm1.weight", block); }),
                .heads = timm_heads(config, arguments),
                .epsilon = kTimmDinov3Epsilon,
                .activation = gated ? Unary::Function::kSilu : Unary::Function::kGelu,
                .gated = gated,
                .query_bias = network.has("layer.0.attention.q_proj.bias"),
                .key_bias = false,
                .value_bias = network.has("layer.0.attention.v_proj.bias"),
                .final_norm = network.has("norm.weight"),
                .rope = PatchRope{arguments.get("rope_temperature", 100.0), arguments.get("rope_grid_offset", 0.0)}});

  const std::string pooling = timm_pooling(config, arguments);
  const bool classifies = network.has("head.weight");
  Value pooled = pooling.empty() && !classifies ? Value() : pool_as_timm(model, config, pooling);
  if (!pooled) network.drop("fc_norm.");  // It is for the pooled features alone.
  if (network.has("fc_norm.weight")) pooled = network.layer_norm(pooled, "fc_norm", kTimmDinov3Epsilon);
  if (classifies) {
    network.classify(pooled, "head");
  } else {
    model.output_features(pooled);
  }
  model.output_layers(options.layers);
  return network.finish();
}

}  // namespace hexport
