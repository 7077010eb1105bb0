#include "core/ops/reduce.h"
#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/layers.h"
#include "models/import/checkpoint/vision_transformer.h"
#include "models/import/families/architectures.h"
#include "support/common/failure.h"
#include "support/json/integers.h"

namespace hexport {
namespace {

constexpr float kSegformerEpsilon = 1e-5f;  // Transformers leaves PyTorch's default, whatever the configuration says.

/// Its keys and values come from a smaller image, and its MLP has a depthwise convolution within it.
Value segformer_block(Network& network, Value image, const std::string& block, int64_t heads) {
  Value x = as_tokens(image);
  const Value normed = network.layer_norm(x, block + ".layer_norm_1", kSegformerEpsilon);
  Value keys = normed;
  if (const std::string layer = block + ".attention.sr"; network.has(layer + ".weight")) {
    const Conv shrinking{{.strides = network.shape_of(layer + ".weight", 4).part(2, 4)}};
    keys = network.layer_norm(as_tokens(network.convolve(reshape(normed, image.shape()), layer, shrinking)),
                              block + ".attention.layer_norm", kSegformerEpsilon);
  }
  x = x + attend(network, block + ".attention", heads, normed, keys, keys);
  Value hidden =
      network.linear(network.layer_norm(x, block + ".layer_norm_2", kSegformerEpsilon), block + ".mlp.dense1");
  hidden = network.convolve_padded(reshape(hidden, image.shape().with(3, -1)), block + ".mlp.dwconv");
  return reshape(
      x + network.linear(as_tokens(unary(network.activation("hidden_act", "gelu"), hidden)), block + ".mlp.dense2"),
      image.shape());
}

std::vector<Value> segformer_stages(Network& network) {
  const Settings& config = network.config();
  const size_t count = config.count("num_encoder_blocks", 16, 4);
  const std::vector<int32_t> strides = integers_under(config, "strides", count),
                             depths = integers_under(config, "depths", count),
                             heads = integers_under(config, "num_attention_heads", count);
  std::vector<Value> stages;
  for (size_t stage = 0; stage < count; ++stage) {
    const std::string embedding = fmt::format("patch_embeddings.{}", stage);
    Value x =
        network.convolve_padded(stage == 0 ? network.pixels() : stages.back(), embedding + ".proj", strides[stage]);
    x = network.layer_norm(x, embedding + ".layer_norm", kSegformerEpsilon);
    for (int block = 0; block < depths[stage]; ++block)
      x = segformer_block(network, x, fmt::format("block.{}.{}", stage, block), heads[stage]);
    stages.push_back(network.layer_norm(x, fmt::format("layer_norm.{}", stage), kSegformerEpsilon));
  }
  return stages;
}

/// Transformers enlarges the stages, joins them and fuses them. All of that is linear, so each stage takes its share of
/// the fusing while it is small.
Value fuse_stages(Network& network, const std::vector<Value>& stages) {
  const Shape fusing = network.shape_of("decode_head.linear_fuse.weight", 4), finest = stages[0].shape();
  const int64_t width = fusing[1] / std::ssize(stages);
  Value sum;
  for (int64_t stage = 0; stage < std::ssize(stages); ++stage) {
    const std::string layer = fmt::format("decode_head.linear_c.{}.proj", stage);
    network.graph().set_scope(layer);
    const auto [gain, shift] = network.batch_norm_factors("decode_head.batch_norm", kSegformerEpsilon);
    const Value all =
        reshape(network.weight("decode_head.linear_fuse.weight"), fusing.part(0, 2)) * reshape(gain, {-1, 1});
    const Value share = slice(all, 1, fusing[1] - (stage + 1) * width, width);
    const Value weights = linear(share, transpose(network.weight(layer + ".weight"), {1, 0}));
    const Value bias = linear(network.weight(layer + ".bias"), share, stage == 0 ? shift : Value());
    const Value enlarged = interpolate(linear(stages[stage], weights, bias), finest[1], finest[2]);
    sum = sum ? sum + enlarged : enlarged;
  }
  return relu(sum);
}

}  // namespace

Component import_segformer(Checkpoint& checkpoint, const ImportOptions& options) {
  const Network::Renames renames = {
      {"segformer.", ""}, {"encoder.", ""},    {"attention.self.", "attention."}, {"query", "q_proj"},
      {"key", "k_proj"},  {"value", "v_proj"}, {"output.dense", "o_proj"},        {"dwconv.dwconv", "dwconv"}};
  Network network(checkpoint, renames, read_preprocessing(checkpoint, ImageProcessor::kSegformer, options),
                  options.batch);
  const std::vector<Value> stages = segformer_stages(network);
  if (network.has("decode_head.classifier.weight")) {
    const Value logits = network.convolve_padded(fuse_stages(network, stages), "decode_head.classifier");
    network.graph().add_output("logits", channel_first(logits));
    if (logits.shape()[3] > 1) network.name_classes(logits.shape()[3]);
    network.model().decoding = {Task::kSegment};
  } else if (network.has("classifier.weight")) {
    network.classify(
        reshape(add_op(Reduce{Reduce::Function::kMean, 1, 2}, {stages.back()}), {stages.back().shape()[0], -1}),
        "classifier");
  } else {
    network.graph().add_output("last_hidden_state", channel_first(stages.back()));
  }
  network.output_stages(stages, options.layers);
  return network.finish();
}

}  // namespace hexport
