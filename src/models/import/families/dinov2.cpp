#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/vision_transformer.h"
#include "models/import/families/architectures.h"
#include "models/import/families/dino.h"

namespace hexport {

Network::Renames dinov2_renames() {
  return {{"dinov2_with_registers.", ""},
          {"dinov2.", ""},
          {"encoder.", ""},
          {"embeddings.projection", "embeddings"},
          {"attention.query", "q_proj"},
          {"attention.key", "k_proj"},
          {"attention.value", "v_proj"},
          {"output.dense", "o_proj"},
          {"fc1", "up_proj"},
          {"fc2", "down_proj"},
          {"weights_out", "down_proj"},
          {"layernorm", "norm"}};
}

VitSettings dinov2_settings(Network& network, const Settings& config) {
  network.unfuse("weights_in", {"gate_proj", "up_proj"});
  const bool gated = config.get("use_swiglu_ffn", false), bias = config.get("qkv_bias", true);
  VitSettings settings{.blocks = config.count("num_hidden_layers", kMaxBlocks, 12),
                       .heads = config.count("num_attention_heads", kMaxHeads, 12),
                       .epsilon = config.get("layer_norm_eps", 1e-6f),
                       .activation = gated ? Unary::Function::kSilu : activation_in(config, "hidden_act", "gelu"),
                       .gated = gated,
                       .query_bias = bias,
                       .key_bias = bias,
                       .value_bias = bias};

  // With registers, Transformers antialiases the positions, and that makes PyTorch resample as PIL does.
  if (config.get<std::string>("model_type") == "dinov2_with_registers") {
    settings.position_resize.cubic_a = -0.5f;
    settings.position_resize.antialias = settings.position_resize.exclude_outside = true;
  }

  return settings;
}

Component import_dinov2(Checkpoint& checkpoint, const ImportOptions& options) {
  Network network(checkpoint, dinov2_renames(), read_preprocessing(checkpoint, ImageProcessor::kBit, options),
                  options.batch);
  VisionTransformer model(network, dinov2_settings(network, checkpoint.config()));
  if (network.has("classifier.weight")) {
    network.classify(concat({model.class_token(), model.mean_patch()}, 1), "classifier");
  } else {
    model.output_features(model.class_token());
  }
  model.output_layers(options.layers);
  return network.finish();
}

}  // namespace hexport
