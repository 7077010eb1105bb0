// DPT's neck on a DINO, with the head of DPT itself or that of Depth Anything.

#include <cmath>

#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/layers.h"
#include "models/import/families/architectures.h"
#include "models/import/families/dino.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// A ConvTranspose2d whose stride is its kernel: each pixel becomes a square of them.
Value spread_pixels(Network& network, Value x, const std::string& layer) {
  const Shape kernel = network.shape_of(layer + ".weight", 4), shape = x.shape();
  network.graph().set_scope(layer);
  const Value weights = reshape(transpose(network.weight(layer + ".weight"), {2, 3, 1, 0}), {-1, 1, 1, kernel[0]});
  const Value biases = concat(std::vector(kernel[2] * kernel[3], network.weight(layer + ".bias")), 0);
  const Value squares = reshape(add_op(Conv{}, {x, weights, biases}), {shape[0] * shape[1], shape[2], kernel[2], -1});
  return reshape(transpose(squares, {0, 2, 1, 3}), {shape[0], shape[1] * kernel[2], shape[2] * kernel[3], kernel[1]});
}

/// Each patch with what the class token adds to it. A layer on both is two layers, of which one sees a single token.
Value read_out(Network& network, Value patches, Value token, size_t index) {
  const auto kind = network.config().get<std::string>("readout_type", "project");
  if (kind != "project") return kind == "add" ? patches + token : patches;
  const std::string layer = fmt::format("neck.reassemble_stage.readout_projects.{}.0", index);
  network.graph().set_scope(layer);
  const int64_t width = patches.shape()[2];
  const Value weights = network.weight(layer + ".weight");
  return unary(network.activation("hidden_act", "gelu"),
               linear(patches, slice(weights, 1, 0, width)) +
                   linear(token, slice(weights, 1, width, width), network.weight(layer + ".bias")));
}

/// An image from the tokens of each block that the neck reads, from the finest to the coarsest.
std::vector<Value> reassemble(Network& network, VisionTransformer& backbone, const Settings& config, bool reads_out) {
  const std::vector<int32_t> stages = backbone_outputs(config);
  const auto factors = network.config().get("reassemble_factors", std::vector<double>{4, 2, 1, 0.5});
  if (factors.size() < stages.size() ||
      std::ranges::any_of(factors, [](double factor) { return !(factor >= 1.0 / 64); }))
    fail("{} needs a positive number in reassemble_factors for each of the backbone's outputs",
         network.config().source());
  std::vector<Value> images;
  for (const int32_t stage : stages) {
    const size_t index = images.size();
    const bool always_normed =
        config.get<std::string>("model_type") == "dinov3_vit" && stage == config.get("num_hidden_layers", 12);
    const Value tokens = backbone.tokens_after(stage - 1, config.get("apply_layernorm", true) || always_normed);
    Value x = backbone.patches_of(tokens);
    if (reads_out) x = read_out(network, x, slice(tokens, 1, 0, 1), index);
    const std::string layer = fmt::format("neck.reassemble_stage.layers.{}", index);
    x = network.convolve_padded(reshape(x, {x.shape()[0], backbone.grid().rows, backbone.grid().columns, -1}),
                                layer + ".projection");
    if (factors[index] > 1) x = spread_pixels(network, x, layer + ".resize");
    if (factors[index] < 1) x = network.convolve_padded(x, layer + ".resize", static_cast<int64_t>(1 / factors[index]));
    images.push_back(network.convolve_padded(x, fmt::format("neck.convs.{}", index)));
  }
  return images;
}

Value refine(Network& network, Value x, const std::string& layer) {
  Value y = x;
  for (const int index : {1, 2}) {
    y = network.convolve_padded(relu(y), fmt::format("{}.convolution{}", layer, index));
    if (const std::string norm = fmt::format("{}.batch_norm{}", layer, index); network.has(norm + ".weight"))
      y = network.batch_norm(y, norm);
  }
  return y + x;
}

/// From the coarsest image up. DPT doubles each, and Depth Anything brings it to the size of the next.
Value fuse_images(Network& network, const std::vector<Value>& images, bool doubles) {
  network.drop("neck.fusion_stage.layers.0.residual_layer1.");  // The coarsest has nothing to be added to.
  Value x = images.back();
  for (size_t level = images.size(), step = 0; level-- > 0; ++step) {
    const std::string layer = fmt::format("neck.fusion_stage.layers.{}", step);
    if (step > 0)
      x = x + refine(network, interpolate(images[level], x.shape()[1], x.shape()[2]), layer + ".residual_layer1");
    // Transformers projects after it has enlarged, which comes to the same with four times the work.
    x = network.convolve_padded(refine(network, x, layer + ".residual_layer2"), layer + ".projection");
    const auto side = [&](int axis) {
      return doubles || level == 0 ? 2 * x.shape()[axis] : images[level - 1].shape()[axis];
    };
    x = interpolate(x, side(1), side(2), /*align_corners=*/true);
  }
  return x;
}

Value dpt_head(Network& network, Value x) {
  if (network.config().get("add_projection", false)) x = relu(network.convolve_padded(x, "head.projection"));
  x = interpolate(network.convolve_padded(x, "head.head.0"), 2 * x.shape()[1], 2 * x.shape()[2],
                  /*align_corners=*/true);
  return relu(network.convolve_padded(relu(network.convolve_padded(x, "head.head.2")), "head.head.4"));
}

Value depth_anything_head(Network& network, Value x, const PatchGrid& grid) {
  const Settings& config = network.config();
  const int64_t patch = config.count("patch_size", 64, 14);
  x = interpolate(network.convolve_padded(x, "head.conv1"), grid.rows * patch, grid.columns * patch,
                  /*align_corners=*/true);
  x = network.convolve_padded(relu(network.convolve_padded(x, "head.conv2")), "head.conv3");
  const bool is_metric = config.get<std::string>("depth_estimation_type", "relative") == "metric";
  return (is_metric ? unary(Unary::Function::kSigmoid, x) : relu(x)) * scalar(x, config.get("max_depth", 1.0f));
}

}  // namespace

Component import_dpt(Checkpoint& checkpoint, const ImportOptions& options) {
  refuse_layers(checkpoint, options);
  const Settings& config = checkpoint.config();
  const bool is_dpt = config.get<std::string>("model_type") == "dpt";
  const Settings backbone = config.has("backbone_config") ? config.section("backbone_config") : config;
  const auto kind = backbone.get<std::string>("model_type", "");
  if ((kind != "dinov2" && kind != "dinov2_with_registers" && kind != "dinov3_vit") ||
      config.get("head_in_index", -1) != -1 || !config.get("neck_ignore_stages", Json::array()).empty())
    refuse_variant(config, "a depth only from DINOv2 or DINOv3, through all of the neck");

  Network::Renames renames = kind == "dinov3_vit" ? Network::Renames{{"model.", ""}} : dinov2_renames();
  renames.emplace_back("backbone.", "");
  Network network(checkpoint, renames, read_preprocessing(checkpoint, ImageProcessor::kDpt, options), options.batch);
  VisionTransformer model(network,
                          kind == "dinov3_vit" ? dinov3_settings(backbone) : dinov2_settings(network, backbone));
  const Value fused = fuse_images(network, reassemble(network, model, backbone, is_dpt), is_dpt);
  const Value depth = is_dpt ? dpt_head(network, fused) : depth_anything_head(network, fused, model.grid());
  network.graph().add_output("predicted_depth", reshape(depth, depth.shape().part(0, 3)));
  network.model().decoding = {Task::kDepth};
  return network.finish();
}

}  // namespace hexport
