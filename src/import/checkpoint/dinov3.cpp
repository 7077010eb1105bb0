#include <cmath>
#include <numbers>

#include "import/checkpoint/architectures.h"
#include "import/checkpoint/image_processor.h"
#include "import/checkpoint/vision_transformer.h"

namespace hexport {
namespace {

/// RoPE's angles, [prefix + patches, depth]. A patch's centre lies in [-1, 1] on each axis; a quarter of a head turns
/// with its row and a quarter with its column, and the second half pairs with the first. Prefix tokens do not turn.
std::vector<double> rope_angles(const Patches& patches, int64_t prefix, int64_t depth, double theta) {
  std::vector<double> angles(prefix * depth, 0.0);
  const int64_t quarter = depth / 4;
  for (int row = 0; row < patches.rows; ++row) {
    for (int column = 0; column < patches.columns; ++column) {
      const double centre[] = {(2 * row + 1.0) / patches.rows - 1, (2 * column + 1.0) / patches.columns - 1};
      for (int64_t i = 0; i < depth; ++i) {
        const double period = std::pow(theta, static_cast<double>(i % quarter) / quarter);
        angles.push_back(2 * std::numbers::pi * centre[i / quarter % 2] / period);
      }
    }
  }
  return angles;
}

void add_rope(Network& network, Encoder& encoder, const Patches& patches, const Shape& tokens) {
  const int64_t depth = tokens[2] / encoder.heads;
  const auto theta = network.config().get("rope_theta", 100.0);
  if (tokens[2] % (4 * encoder.heads) != 0 || !(theta > 0)) {
    fail("{}: RoPE needs a positive rope_theta, and heads whose size is a multiple of 4", network.config().source());
  }
  const std::vector<double> angles = rope_angles(patches, tokens[1] - patches.tokens.shape()[1], depth, theta);
  const auto table = [&](auto function) {
    Tensor values({DType::kF32, {tokens[1], depth}});
    std::ranges::transform(angles, values.writable().begin(), function);
    return network.graph().add_constant(values);
  };
  network.graph().set_scope("rope");
  encoder.cos = table([](double angle) { return static_cast<float>(std::cos(angle)); });
  encoder.sin = table([](double angle) { return static_cast<float>(std::sin(angle)); });
}

}  // namespace

SourceModel import_dinov3(Checkpoint& checkpoint, const ImportOptions& options) {
  Network network(checkpoint, {{"model.", ""}}, read_preprocessing(checkpoint, ImageProcessor::kDinov3, options));
  const Settings& config = checkpoint.config();
  Encoder encoder{.heads = config.count("num_attention_heads", kMaxHeads, 6),
                  .epsilon = config.get("layer_norm_eps", 1e-5f),
                  .activation = network.activation("hidden_act", "gelu"),
                  .gated = config.get("use_gated_mlp", false),
                  .query_bias = config.get("query_bias", true),
                  .key_bias = config.get("key_bias", false),
                  .value_bias = config.get("value_bias", true),
                  .projection_bias = config.get("proj_bias", true),
                  .mlp_bias = config.get("mlp_bias", true)};

  const Patches patches = embed_patches(network);
  Value tokens = assemble_tokens(network, patches);
  add_rope(network, encoder, patches, tokens.shape());
  tokens = encoder.run(network, tokens);
  Encoder::output_features(network, patches, tokens, class_token(tokens));
  encoder.output_layers(network, patches, options.layers);
  return network.finish();
}

}  // namespace hexport
