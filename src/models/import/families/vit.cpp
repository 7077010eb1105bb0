#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/vision_transformer.h"
#include "models/import/families/architectures.h"

namespace hexport {

Component import_vit(Checkpoint& checkpoint, const ImportOptions& options) {
  const Network::Renames renames = {{"vit.", ""},
                                    {"encoder.", ""},
                                    {"layers.", "layer."},
                                    {".projection", ""},
                                    {"attention.query", "q_proj"},
                                    {"attention.key", "k_proj"},
                                    {"attention.value", "v_proj"},
                                    {"attention.output.dense", "attention.o_proj"},
                                    {"intermediate.dense", "mlp.up_proj"},
                                    {"output.dense", "mlp.down_proj"},
                                    {"fc1", "up_proj"},
                                    {"fc2", "down_proj"},
                                    {"layernorm_before", "norm1"},
                                    {"layernorm_after", "norm2"},
                                    {"layernorm", "norm"}};
  Network network(checkpoint, renames, read_preprocessing(checkpoint, ImageProcessor::kVit, options), options.batch);
  const Settings& config = checkpoint.config();
  const bool bias = config.get("qkv_bias", true);
  VisionTransformer model(network, {.blocks = config.count("num_hidden_layers", kMaxBlocks, 12),
                                    .heads = config.count("num_attention_heads", kMaxHeads, 12),
                                    .epsilon = config.get("layer_norm_eps", 1e-12f),
                                    .activation = network.activation("hidden_act", "gelu"),
                                    .query_bias = bias,
                                    .key_bias = bias,
                                    .value_bias = bias});
  if (network.has("classifier.weight")) {
    network.drop("pooler.");  // The classifier reads the class token itself.
    network.classify(model.class_token(), "classifier");
  } else if (network.has("pooler.dense.weight")) {
    const Value dense = network.linear(model.class_token(), "pooler.dense");
    model.output_features(unary(network.activation("pooler_act", "tanh"), dense));
  } else {
    model.output_features({});
  }
  model.output_layers(options.layers);
  return network.finish();
}

}  // namespace hexport
