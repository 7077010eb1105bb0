#include <cmath>

#include "core/ops/by_index.h"
#include "core/ops/choose.h"
#include "core/ops/layout.h"
#include "core/ops/pool.h"
#include "core/ops/reduce.h"
#include "core/ops/resize.h"
#include "models/import/checkpoint/deformable_attention.h"
#include "models/import/checkpoint/image_processor.h"
#include "models/import/checkpoint/layers.h"
#include "models/import/checkpoint/vision_transformer.h"
#include "models/import/families/architectures.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/json/integers.h"

namespace hexport {
namespace {

/// A ResNet with three convolutions for a stem, and shortcuts that average where others stride.
std::vector<Value> rt_detr_backbone(Network& network, const Settings& config) {
  const Unary::Function activation = activation_in(config, "hidden_act", "relu");
  const auto layer = [&](Value x, const std::string& name, int64_t stride = 1) {
    return network.batch_norm(network.convolve_padded(x, name + ".convolution", stride), name + ".normalization");
  };
  const auto has = [&](const std::string& name) { return network.has(name + ".convolution.weight"); };
  Value x = network.pixels();
  for (const int index : {0, 1, 2})
    x = unary(activation, layer(x, fmt::format("embedder.embedder.{}", index), index == 0 ? 2 : 1));
  x = add_op(Pool{.kernel = {3, 3}, .window = {.strides = {2, 2}, .pads_before = {1, 1}, .pads_after = {1, 1}}}, {x});

  std::vector<Value> stages{x};
  const auto block = [&](int index) { return fmt::format("encoder.stages.{}.layers.{}", stages.size() - 1, index); };
  for (; has(block(0) + ".layer.0"); stages.push_back(x)) {
    for (int index = 0; has(block(index) + ".layer.0"); ++index) {
      const std::string name = block(index);
      const int64_t stride =
          index == 0 && (stages.size() > 1 || config.get("downsample_in_first_stage", false)) ? 2 : 1;
      const bool is_bottleneck = has(name + ".layer.2"),
                 strides_late = is_bottleneck && !config.get("downsample_in_bottleneck", false);
      Value y = layer(relu(layer(x, name + ".layer.0", strides_late ? 1 : stride)), name + ".layer.1",
                      strides_late ? stride : 1);
      if (is_bottleneck) y = layer(relu(y), name + ".layer.2");
      const Pool halving{Pool::Function::kMean, {2, 2}, {.strides = {2, 2}}};
      if (has(name + ".shortcut")) x = layer(x, name + ".shortcut", stride);
      if (has(name + ".shortcut.1")) x = layer(add_op(halving, {x}), name + ".shortcut.1");
      x = unary(activation, y + x);
    }
  }
  return collect(backbone_outputs(config), [&](int32_t stage) {
    if (stage < 0 || stage >= std::ssize(stages))
      fail("{} asks for stage {}, which the backbone lacks", config.source(), stage);
    return stages[stage];
  });
}

class RtDetr {
 public:
  explicit RtDetr(Network& network) : network_(network), config_(network.config()) {}

  void build() {
    std::vector<Value> levels = rt_detr_backbone(network_, config_.section("backbone_config"));
    for (size_t index = 0; index < levels.size(); ++index)
      levels[index] = project(levels[index], "encoder_input_proj", index, 1e-5f);
    const bool lists_levels = config_.has("encode_proj_layers");
    for (int number = 0;
         const int32_t level : lists_levels ? integers_under(config_, "encode_proj_layers") : std::vector{2}) {
      if (level < 0 || level >= std::ssize(levels))
        fail("{}: encode_proj_layers has no level {}", config_.source(), level);
      levels[level] = attend_within(levels[level], number++);
    }
    fuse(levels);
    for (size_t index = 0; index < levels.size(); ++index)
      levels[index] = project(levels[index], "decoder_input_proj", index, batch_epsilon_);
    decode(concat(collect(levels, as_tokens), 1), collect(levels, [](Value level) { return level.shape(); }));
  }

 private:
  Value norm(Value x, const std::string& layer) {
    return network_.layer_norm(x, layer, config_.get("layer_norm_eps", 1e-5f));
  }

  Value project(Value x, const char* list, size_t index, float epsilon) {
    return network_.batch_norm(network_.convolve_padded(x, fmt::format("{}.{}.0", list, index)),
                               fmt::format("{}.{}.1", list, index), epsilon);
  }

  Value convolve(Value x, const std::string& name, int64_t stride = 1) {
    return unary(activation_, network_.batch_norm(network_.convolve_padded(x, name + ".conv", stride), name + ".norm",
                                                  batch_epsilon_));
  }

  Value attend_within(Value image, int number) {
    const int64_t quarter = std::max<int64_t>(image.shape()[3] / 4, 1),
                  heads = config_.count("encoder_attention_heads", kMaxHeads, 8);
    const double temperature = config_.get("positional_encoding_temperature", 10000.0);
    const Value positions = table_over(network_.graph(), image.shape(), [&](int64_t y, int64_t x, int64_t channel) {
      const double angle = static_cast<double>(channel < 2 * quarter ? y : x) /
                           std::pow(temperature, static_cast<double>(channel % quarter) / quarter);
      return channel / quarter % 2 == 0 ? std::sin(angle) : std::cos(angle);
    });
    Value x = as_tokens(image);
    for (int index = 0; index < config_.get("encoder_layers", 1); ++index) {
      const std::string block = fmt::format("encoder.encoder.{}.layers.{}", number, index);
      const Value placed = x + positions;
      x = norm(x + attend(network_, block + ".self_attn", heads, placed, placed, x), block + ".self_attn_layer_norm");
      x = norm(x + feed_forward(network_, block, network_.activation("encoder_activation_function", "gelu"), x),
               block + ".final_layer_norm");
    }
    return reshape(x, image.shape());
  }

  /// RepVGG's sum of a 3x3 and a 1x1 convolution, as one.
  Value merged_convolutions(Value x, const std::string& name) {
    network_.graph().set_scope(name);
    const auto folded = [&](const char* branch) {
      const auto [gain, shift] = network_.batch_norm_factors(name + branch + ".norm", batch_epsilon_);
      return std::pair{
          transpose(network_.weight(name + branch + ".conv.weight"), {0, 2, 3, 1}) * reshape(gain, {-1, 1, 1, 1}),
          shift};
    };
    const auto [wide, wide_shift] = folded(".conv1");
    const auto [point, point_shift] = folded(".conv2");
    const Value weights = wide + add_op(Pad{{0, 1, 1, 0}, {0, 1, 1, 0}}, {point});
    return unary(activation_,
                 add_op(Conv{{.pads_before = {1, 1}, .pads_after = {1, 1}}}, {x, weights, wide_shift + point_shift}));
  }

  Value mix(Value first, Value second, const std::string& name) {
    const Value both = concat({first, second}, 3);
    Value x = convolve(both, name + ".conv1");
    for (const int index : {0, 1, 2}) x = merged_convolutions(x, fmt::format("{}.bottlenecks.{}", name, index));
    x = x + convolve(both, name + ".conv2");
    return network_.has(name + ".conv3.conv.weight") ? convolve(x, name + ".conv3") : x;
  }

  /// From the coarsest level to the finest, and back.
  void fuse(std::vector<Value>& levels) {
    for (size_t level = levels.size() - 1, step = 0; level > 0; --level, ++step) {
      const Value top = levels[level] = convolve(levels[level], fmt::format("encoder.lateral_convs.{}", step));
      const Resize doubling{{2 * top.shape()[1], 0, 0.5f}, {2 * top.shape()[2], 0, 0.5f}, Resize::Filter::kNearest};
      levels[level - 1] = mix(add_op(doubling, {top}), levels[level - 1], fmt::format("encoder.fpn_blocks.{}", step));
    }
    for (size_t step = 0; step + 1 < levels.size(); ++step) {
      const Value halved = convolve(levels[step], fmt::format("encoder.downsample_convs.{}", step), 2);
      levels[step + 1] = mix(halved, levels[step + 1], fmt::format("encoder.pan_blocks.{}", step));
    }
  }

  /// A box about each pixel, as logits; and whether it lies clear of the edges. Those that do not are saturated.
  std::pair<Value, Value> anchors(const std::vector<Shape>& levels) {
    constexpr double kMargin = 0.01f, kFinestSize = 0.05, kSaturated = 24;
    std::vector<Value> logits, clear;
    for (double size = kFinestSize; const Shape& level : levels) {
      const auto box = [&](int64_t y, int64_t x) {
        return std::array{(x + 0.5) / level[2], (y + 0.5) / level[1], size, size};
      };
      const auto is_clear = [&](int64_t y, int64_t x, int64_t /*channel*/ = 0) {
        return std::ranges::all_of(box(y, x), [](float share) { return share > kMargin && share < 0.99f; });
      };
      clear.push_back(table_over(network_.graph(), level.with(3, 1), is_clear));
      logits.push_back(table_over(network_.graph(), level.with(3, 4), [&](int64_t y, int64_t x, int64_t side) {
        return is_clear(y, x) ? -std::log(1 / box(y, x)[side] - 1) : kSaturated;
      }));
      size *= 2;
    }
    return {concat(logits, 1), concat(clear, 1)};
  }

  /// The tokens that score highest, and the logits of their boxes.
  std::pair<Value, Value> choose_queries(Value tokens, const std::vector<Shape>& levels) {
    const int64_t batch = tokens.shape()[0], count = config_.count("num_queries", INT32_MAX, 300);
    if (count > tokens.shape()[1])
      fail("at this size there are {} places for {} queries\n  give a larger --size", tokens.shape()[1], count);
    const auto [anchor_logits, clear] = anchors(levels);
    const Value candidates = norm(network_.linear(tokens * clear, "enc_output.0"), "enc_output.1");
    const Value scores = add_op(Reduce{Reduce::Function::kMax, 2, 2}, {network_.linear(candidates, "enc_score_head")});
    network_.graph().set_scope("queries");
    const Value best = reshape(add_op(TopK{count}, {reshape(scores, {batch, -1})}), {batch, count, 1});
    const auto chosen = [&](Value rows) {
      return add_op(GatherElements{1}, {rows, add_op(Broadcast{rows.shape().with(1, count)}, {best})});
    };
    const Value queries = chosen(candidates), places = chosen(for_each_photo(anchor_logits, batch));
    return {queries, perceptron(network_, "enc_bbox_head", queries) + places};
  }

  void decode(Value tokens, const std::vector<Shape>& levels) {
    constexpr float kLargestLogit = 11.512925f;  // Transformers takes the logit of a box again, within 1e-5 of 0 and 1.
    const DeformableSettings sampling{config_.count("decoder_attention_heads", kMaxHeads, 8), levels,
                                      config_.get("decoder_offset_scale", 0.5f)};
    const int64_t blocks = config_.count("decoder_layers", kMaxBlocks, 6);
    auto [x, box_logits] = choose_queries(tokens, levels);
    for (int64_t index = 0; index < blocks; ++index) {
      const std::string block = fmt::format("decoder.layers.{}", index);
      const Value boxes = unary(Unary::Function::kSigmoid, box_logits);
      const Value positions = perceptron(network_, "decoder.query_pos_head", boxes), placed = x + positions;
      x = norm(x + attend(network_, block + ".self_attn", sampling.heads, placed, placed, x),
               block + ".self_attn_layer_norm");
      x = norm(x + attend_deformably(network_, block + ".encoder_attn", sampling, x + positions, boxes, tokens),
               block + ".encoder_attn_layer_norm");
      x = norm(x + feed_forward(network_, block, network_.activation("decoder_activation_function", "relu"), x),
               block + ".final_layer_norm");
      box_logits = perceptron(network_, fmt::format("bbox_embed.{}", index), x) +
                   add_op(Clip{-kLargestLogit, kLargestLogit}, {box_logits});
      network_.drop(block + ".encoder_attn.n_points_scale");
      if (index + 1 < blocks) network_.drop(fmt::format("class_embed.{}.", index));  // These only help the training.
    }
    network_.classify(x, fmt::format("class_embed.{}", blocks - 1));
    network_.graph().set_scope("pred_boxes");
    network_.graph().add_output("pred_boxes", unary(Unary::Function::kSigmoid, box_logits));
  }

  Network& network_;
  const Settings& config_;
  Unary::Function activation_ = network_.activation("activation_function", "silu");
  float batch_epsilon_ = config_.get("batch_norm_eps", 1e-5f);
};

}  // namespace

Component import_rt_detr(Checkpoint& checkpoint, const ImportOptions& options) {
  constexpr int kCoarsestStride = 32;
  refuse_layers(checkpoint, options);
  const Settings& config = checkpoint.config();
  if (!config.has("backbone_config") ||
      config.section("backbone_config").get<std::string>("model_type", "") != "rt_detr_resnet" ||
      config.get("normalize_before", false) || config.get("learn_initial_query", false) || config.has("eval_size") ||
      config.get<std::string>("decoder_method", "default") != "default")
    refuse_variant(config,
                   "RT-DETR only on its own ResNet, and with its authors' choices of norms, queries and sampling");
  const Preprocessing steps = read_preprocessing(checkpoint, ImageProcessor::kRtDetr, options);
  if (steps.width % kCoarsestStride != 0 || steps.height % kCoarsestStride != 0)
    throw UsageError(fmt::format("RT-DETR takes sides that are multiples of {}, not {}x{}", kCoarsestStride,
                                 steps.width, steps.height));

  const Network::Renames renames = {{"model.backbone.model.", ""},
                                    {"model.", ""},
                                    {"out_proj", "o_proj"},
                                    {"mlp.fc", "fc"},
                                    {"encoder.aifi.", "encoder.encoder."},
                                    {"decoder.bbox_embed", "bbox_embed"},
                                    {"decoder.class_embed", "class_embed"}};
  Network network(checkpoint, renames, steps, options.batch);
  network.drop("denoising_class_embed.");
  RtDetr(network).build();
  network.model().decoding = {Task::kDetect};
  return network.finish();
}

}  // namespace hexport
