#include <fnmatch.h>

#include <cmath>
#include <numbers>

#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/layers.h"
#include "models/import/checkpoint/vision_transformer.h"
#include "models/import/families/architectures.h"
#include "models/import/families/resnet.h"

namespace hexport {
namespace {

Value detr_backbone(Network& network) {
  const Settings& config = network.config();
  const Settings backbone = config.has("backbone_config") ? config.section("backbone_config") : config;
  const auto name = backbone.get<std::string>("backbone", "resnet50");
  const bool is_timm = network.has("conv1.weight");
  if (config.get("dilation", false) || backbone.get("output_stride", 32) != 32 ||
      config.get<std::string>("position_embedding_type", "sine") != "sine" ||
      (is_timm ? fnmatch("resnet*[0-9]", name.c_str(), 0) != 0
               : backbone.get<std::string>("model_type", "") != "resnet"))
    refuse_variant(config, "DETR only on a plain ResNet without dilation, and with sines for positions");
  return (is_timm ? timm_resnet_stages(network) : resnet_stages(network, backbone)).back();
}

/// The first half of the channels goes by the row, and the second by the column, each a share of a turn.
Value detr_positions(Graph& graph, const Shape& image) {
  const int64_t half = std::max<int64_t>(image[3] / 2, 1);
  return table_over(graph, image, [&](int64_t y, int64_t x, int64_t channel) {
    const double share = channel < half ? (y + 1.0) / image[1] : (x + 1.0) / image[2];
    const int64_t index = channel % half;
    const double angle = 2 * std::numbers::pi * share / std::pow(10000, static_cast<double>(index - index % 2) / half);
    return index % 2 == 0 ? std::sin(angle) : std::cos(angle);
  });
}

}  // namespace

Component import_detr(Checkpoint& checkpoint, const ImportOptions& options) {
  refuse_layers(checkpoint, options);
  const Network::Renames renames = {{"model.backbone.conv_encoder.model.", ""},
                                    {"model.backbone.model.", ""},
                                    {"model.", ""},
                                    {"out_proj", "o_proj"},
                                    {"mlp.fc", "fc"}};
  Network network(checkpoint, renames, read_preprocessing(checkpoint, ImageProcessor::kDetr, options), options.batch);
  const Settings& config = checkpoint.config();
  const Unary::Function activation = network.activation("activation_function", "relu");
  const auto norm = [&](Value x, const std::string& layer) { return network.layer_norm(x, layer, 1e-5f); };

  const Value image = network.convolve(detr_backbone(network), "input_projection", {});
  const Value positions = detr_positions(network.graph(), image.shape());
  Value memory = as_tokens(image);
  for (int64_t index = 0; index < config.count("encoder_layers", kMaxBlocks, 6); ++index) {
    const std::string block = fmt::format("encoder.layers.{}", index);
    const int64_t heads = config.count("encoder_attention_heads", kMaxHeads, 8);
    const Value placed = memory + positions;
    memory = norm(memory + attend(network, block + ".self_attn", heads, placed, placed, memory),
                  block + ".self_attn_layer_norm");
    memory = norm(memory + feed_forward(network, block, activation, memory), block + ".final_layer_norm");
  }

  const Shape queries = Shape{1} + network.shape_of("query_position_embeddings.weight", 2);
  const Value query_positions = reshape(network.weight("query_position_embeddings.weight"), queries),
              placed_memory = memory + positions;
  Value x = network.graph().add_constant(Tensor::filled(queries.with(0, image.shape()[0]), 0));
  for (int64_t index = 0; index < config.count("decoder_layers", kMaxBlocks, 6); ++index) {
    const std::string block = fmt::format("decoder.layers.{}", index);
    const int64_t heads = config.count("decoder_attention_heads", kMaxHeads, 8);
    const Value placed = x + query_positions;
    x = norm(x + attend(network, block + ".self_attn", heads, placed, placed, x), block + ".self_attn_layer_norm");
    x = norm(x + attend(network, block + ".encoder_attn", heads, x + query_positions, placed_memory, memory),
             block + ".encoder_attn_layer_norm");
    x = norm(x + feed_forward(network, block, activation, x), block + ".final_layer_norm");
    if (config.get("auxiliary_loss", false)) x = norm(x, "decoder.layernorm");  // Transformers feeds that onward.
  }
  x = norm(x, "decoder.layernorm");

  const Value logits = network.linear(x, "class_labels_classifier");
  network.graph().add_output("logits", logits);
  network.graph().add_output("pred_boxes", unary(Unary::Function::kSigmoid, perceptron(network, "bbox_predictor", x)));
  network.name_classes(logits.shape()[2] - 1);
  network.model().decoding = {Task::kDetect};
  return network.finish();
}

}  // namespace hexport
