#include "core/ops/reduce.h"
#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/network.h"
#include "models/import/families/architectures.h"
#include "support/json/integers.h"

namespace hexport {
namespace {

/// The first stage cuts the photo into patches and then normalizes; the others normalize first.
Value downsample_stage(Network& network, Value x, int stage, float epsilon) {
  const std::string layers = fmt::format("stages.{}.downsample_layers.", stage);
  const std::string conv = layers + (stage == 0 ? "0" : "1");
  if (stage > 0) x = network.layer_norm(x, layers + "0", epsilon);
  x = network.convolve(x, conv, {.window = {.strides = network.shape_of(conv + ".weight", 4).part(2, 4)}});
  return stage == 0 ? network.layer_norm(x, layers + "1", epsilon) : x;
}

Value convnext_block(Network& network, Value x, const std::string& block, float epsilon) {
  const Shape kernel = network.shape_of(block + ".depthwise_conv.weight", 4);
  const Dims pads{kernel[2] / 2, kernel[3] / 2};
  Value y = network.convolve(x, block + ".depthwise_conv", {{.pads_before = pads, .pads_after = pads}, x.shape()[3]});
  y = network.linear(network.layer_norm(y, block + ".layer_norm", epsilon), block + ".pointwise_conv1");
  network.graph().set_scope(block + ".activation");
  y = network.linear(unary(network.activation("hidden_act", "gelu"), y), block + ".pointwise_conv2");
  y = y * network.weight(block + ".gamma");
  network.graph().set_scope(block + ".residual");
  return x + y;
}

/// The map as tokens, with their mean where a transformer has its class token.
void output_map_as_tokens(Network& network, Value map, float epsilon) {
  const Shape shape = map.shape();
  network.graph().set_scope("pool");
  const Value mean = reshape(add_op(Reduce{Reduce::Function::kMean, 1, 2}, {map}), {shape[0], 1, shape[3]});
  const Value patches = reshape(map, {shape[0], shape[1] * shape[2], shape[3]});
  const Value tokens = network.layer_norm(concat({mean, patches}, 1), "layer_norm", epsilon);
  network.graph().add_output("last_hidden_state", tokens);
  network.graph().add_output("pooler_output", reshape(slice(tokens, 1, 0, 1), {shape[0], shape[3]}));
  network.model().grids["last_hidden_state"] = {1, static_cast<int>(shape[1]), static_cast<int>(shape[2])};
}

}  // namespace

Component import_dinov3_convnext(Checkpoint& checkpoint, const ImportOptions& options) {
  Network network(checkpoint, {{"model.", ""}}, read_preprocessing(checkpoint, ImageProcessor::kDinov3, options),
                  options.batch);
  const auto epsilon = checkpoint.config().get("layer_norm_eps", 1e-6f);
  const auto depths =
      checkpoint.config().has("depths") ? integers_under(checkpoint.config(), "depths") : std::vector{3, 3, 9, 3};
  Value x = network.pixels();
  std::vector<Value> stages;
  for (int stage = 0; stage < std::ssize(depths); ++stage) {
    x = downsample_stage(network, x, stage, epsilon);
    for (int block = 0; block < depths[stage]; ++block) {
      x = convnext_block(network, x, fmt::format("stages.{}.layers.{}", stage, block), epsilon);
    }
    stages.push_back(x);
  }
  output_map_as_tokens(network, x, epsilon);
  network.output_stages(stages, options.layers);
  return network.finish();
}

}  // namespace hexport
