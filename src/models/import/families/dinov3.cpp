#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/vision_transformer.h"
#include "models/import/families/architectures.h"
#include "models/import/families/dino.h"

namespace hexport {

VitSettings dinov3_settings(const Settings& config) {
  return {.blocks = config.count("num_hidden_layers", kMaxBlocks, 12),
          .heads = config.count("num_attention_heads", kMaxHeads, 6),
          .epsilon = config.get("layer_norm_eps", 1e-5f),
          .activation = activation_in(config, "hidden_act", "gelu"),
          .gated = config.get("use_gated_mlp", false),
          .query_bias = config.get("query_bias", true),
          .key_bias = config.get("key_bias", false),
          .value_bias = config.get("value_bias", true),
          .projection_bias = config.get("proj_bias", true),
          .mlp_bias = config.get("mlp_bias", true),
          .rope = PatchRope{.theta = config.get("rope_theta", 100.0)}};
}

Component import_dinov3(Checkpoint& checkpoint, const ImportOptions& options) {
  Network network(checkpoint, {{"model.", ""}}, read_preprocessing(checkpoint, ImageProcessor::kDinov3, options),
                  options.batch);
  VisionTransformer model(network, dinov3_settings(checkpoint.config()));
  model.output_features(model.class_token());
  model.output_layers(options.layers);
  return network.finish();
}

}  // namespace hexport
