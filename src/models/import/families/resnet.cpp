#include "models/import/families/resnet.h"

#include "core/ops/pool.h"
#include "core/ops/reduce.h"
#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/network.h"
#include "models/import/checkpoint/timm.h"
#include "models/import/families/architectures.h"

namespace hexport {
namespace {

/// The names of a convolution and of the batch norm after it.
struct ConvAndNorm {
  std::string conv, norm;
};

/// All that the weights do not show. Stages, blocks and their layers are numbered from 0.
struct ResNetSettings {
  ConvAndNorm stem;
  std::string (*block)(int stage, int block);
  ConvAndNorm (*layer)(const std::string& block, int layer);
  ConvAndNorm (*shortcut)(const std::string& block);
  Unary::Function activation = Unary::Function::kRelu;
  bool first_stage_halves = false;
  bool bottleneck_halves_first = false;  ///< As in the paper. Nearly all checkpoints stride in the 3x3 instead.
};

Value convolve_and_norm(Network& network, Value x, const ConvAndNorm& names, int64_t stride) {
  return network.batch_norm(network.convolve_padded(x, names.conv, stride, false), names.norm);
}

Value resnet_block(Network& network, const ResNetSettings& settings, Value x, const std::string& block,
                   int64_t stride) {
  const bool is_bottleneck = network.has(settings.layer(block, 2).conv + ".weight");
  const int strided = is_bottleneck && !settings.bottleneck_halves_first ? 1 : 0;
  Value y = x;
  for (int layer = 0; layer < (is_bottleneck ? 3 : 2); ++layer) {
    if (layer > 0) y = unary(Unary::Function::kRelu, y);
    y = convolve_and_norm(network, y, settings.layer(block, layer), layer == strided ? stride : 1);
  }
  const ConvAndNorm shortcut = settings.shortcut(block);
  if (network.has(shortcut.conv + ".weight")) x = convolve_and_norm(network, x, shortcut, stride);
  network.graph().set_scope(block);
  return unary(settings.activation, y + x);
}

std::vector<Value> build_stages(Network& network, const ResNetSettings& settings) {
  Value x = unary(settings.activation, convolve_and_norm(network, network.pixels(), settings.stem, 2));
  network.graph().set_scope("maxpool");
  x = add_op(Pool{.kernel = {3, 3}, .window = {.strides = {2, 2}, .pads_before = {1, 1}, .pads_after = {1, 1}}}, {x});

  const auto first_weight = [&](int stage, int block) {
    return settings.layer(settings.block(stage, block), 0).conv + ".weight";
  };
  std::vector<Value> stages(network.count_layers([&](int stage) { return first_weight(stage, 0); }));
  for (int stage = 0; stage < std::ssize(stages); ++stage) {
    for (int block = 0; network.has(first_weight(stage, block)); ++block) {
      const bool halves = block == 0 && (stage > 0 || settings.first_stage_halves);
      x = resnet_block(network, settings, x, settings.block(stage, block), halves ? 2 : 1);
    }
    stages[stage] = x;
  }

  if (stages.empty()) network.weight(first_weight(0, 0));  // It fails, and names what is missing.
  return stages;
}

/// `pooled` is the shape of `pooler_output`.
Component finish_resnet(Network& network, const std::vector<Value>& stages, const std::string& classifier,
                        const Shape& pooled, const ImportOptions& options) {
  const Value x = stages.back();
  network.graph().set_scope("pool");
  const Value mean = add_op(Reduce{Reduce::Function::kMean, 1, 2}, {x});
  if (network.has(classifier + ".weight")) {
    network.classify(reshape(mean, {x.shape()[0], x.shape()[3]}), classifier);
  } else {
    network.graph().add_output("last_hidden_state", channel_first(x));
    network.graph().add_output("pooler_output", reshape(mean, pooled.with(0, x.shape()[0]).with(1, x.shape()[3])));
  }
  network.output_stages(stages, options.layers);
  return network.finish();
}

ConvAndNorm transformers_layer(const std::string& name) { return {name + ".convolution", name + ".normalization"}; }

}  // namespace

std::vector<Value> resnet_stages(Network& network, const Settings& config) {
  return build_stages(
      network, {.stem = transformers_layer("embedder.embedder"),
                .block = [](int stage, int block) { return fmt::format("encoder.stages.{}.layers.{}", stage, block); },
                .layer = [](const std::string& block,
                            int layer) { return transformers_layer(fmt::format("{}.layer.{}", block, layer)); },
                .shortcut = [](const std::string& block) { return transformers_layer(block + ".shortcut"); },
                .activation = activation_in(config, "hidden_act", "relu"),
                .first_stage_halves = config.get("downsample_in_first_stage", false),
                .bottleneck_halves_first = config.get("downsample_in_bottleneck", false)});
}

std::vector<Value> timm_resnet_stages(Network& network) {
  return build_stages(
      network,
      {.stem = {"conv1", "bn1"},
       .block = [](int stage, int block) { return fmt::format("layer{}.{}", stage + 1, block); },
       .layer =
           [](const std::string& block, int layer) {
             return ConvAndNorm{fmt::format("{}.conv{}", block, layer + 1), fmt::format("{}.bn{}", block, layer + 1)};
           },
       .shortcut =
           [](const std::string& block) { return ConvAndNorm{block + ".downsample.0", block + ".downsample.1"}; }});
}

Component import_resnet(Checkpoint& checkpoint, const ImportOptions& options) {
  Network network(checkpoint, {{"resnet.", ""}}, read_preprocessing(checkpoint, ImageProcessor::kConvNext, options),
                  options.batch);
  return finish_resnet(network, resnet_stages(network, checkpoint.config()), "classifier.1", {1, -1, 1, 1}, options);
}

Component import_timm_resnet(Checkpoint& checkpoint, const ImportOptions& options) {
  const Settings& config = checkpoint.config();
  const Settings arguments =
      read_timm_arguments(config, {"layers", "channels", "cardinality", "base_width", "zero_init_last"});
  if (const std::string pooling = timm_pooling(config, arguments); pooling != "avg") {
    refuse_timm_setting(config, "global_pool", pooling);
  }
  Network network(checkpoint, {}, read_timm_preprocessing(config, options), options.batch);
  return finish_resnet(network, timm_resnet_stages(network), "fc", {1, -1}, options);
}

}  // namespace hexport
