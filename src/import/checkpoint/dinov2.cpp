#include "import/checkpoint/architectures.h"
#include "import/checkpoint/image_processor.h"
#include "import/checkpoint/vision_transformer.h"
#include "ops/product.h"

namespace hexport {
namespace {

/// The class token beside the mean of the patches, which is what DINOv2's linear classifiers read.
Value class_token_and_mean(Value tokens, int64_t patches) {
  const Value shares = tokens.graph().add_constant(Tensor::filled({1, patches}, 1.0f / patches));
  const Value mean = add_op(MatMul{}, {shares, slice(tokens, 1, tokens.shape()[1] - patches, patches)});
  return concat({class_token(tokens), reshape(mean, {1, tokens.shape()[2]})}, 1);
}

}  // namespace

SourceModel import_dinov2(Checkpoint& checkpoint, const ImportOptions& options) {
  const Network::Renames renames = {{"dinov2_with_registers.", ""},
                                    {"dinov2.", ""},
                                    {"encoder.", ""},
                                    {".projection", ""},
                                    {"attention.query", "q_proj"},
                                    {"attention.key", "k_proj"},
                                    {"attention.value", "v_proj"},
                                    {"output.dense", "o_proj"},
                                    {"fc1", "up_proj"},
                                    {"fc2", "down_proj"},
                                    {"weights_out", "down_proj"},
                                    {"layernorm", "norm"}};
  Network network(checkpoint, renames, read_preprocessing(checkpoint, ImageProcessor::kBit, options));
  const Settings& config = checkpoint.config();
  const bool gated = config.get("use_swiglu_ffn", false), bias = config.get("qkv_bias", true);
  Encoder encoder{.heads = config.count("num_attention_heads", kMaxHeads, 12),
                  .epsilon = config.get("layer_norm_eps", 1e-6f),
                  .activation = gated ? Unary::Function::kSilu : network.activation("hidden_act", "gelu"),
                  .gated = gated,
                  .query_bias = bias,
                  .key_bias = bias,
                  .value_bias = bias};

  // With registers, Transformers antialiases the positions, and that makes PyTorch resample as PIL does.
  Resize resize{.filter = Resize::Filter::kCubic};
  if (config.get<std::string>("model_type") == "dinov2_with_registers") {
    resize.cubic_a = -0.5f;
    resize.antialias = resize.exclude_outside = true;
  }

  const Patches patches = embed_patches(network);
  const Value tokens = encoder.run(network, assemble_tokens(network, patches, resize));
  if (network.has("classifier.weight")) {
    network.classify(class_token_and_mean(tokens, patches.tokens.shape()[1]), "classifier");
  } else {
    Encoder::output_features(network, patches, tokens, class_token(tokens));
  }
  encoder.output_layers(network, patches, options.layers);
  return network.finish();
}

}  // namespace hexport
