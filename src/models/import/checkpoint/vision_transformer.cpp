#include "models/import/checkpoint/vision_transformer.h"

#include <cmath>

#include "core/ops/attention.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"
#include "models/import/checkpoint/layers.h"
#include "support/common/fuzzing.h"
#include "support/common/text.h"

namespace hexport {
namespace {

Value attend_to_itself(Network& network, const VitSettings& settings, const std::string& layer, Value x,
                       const RopeTables& rope, Value mask) {
  const auto project = [&](const char* name, bool has_bias, bool turns) {
    const Value y = network.linear(x, layer + name, has_bias);
    return turns && rope.cos ? add_op(Rope{}, {y, rope.cos, rope.sin}) : y;
  };
  const Value queries = project(".q_proj", settings.query_bias, true);
  const Value keys = project(".k_proj", settings.key_bias, true);
  const Value values = project(".v_proj", settings.value_bias, false);
  network.graph().set_scope(layer);
  return network.linear(attention(settings.heads, queries, keys, values, mask), layer + ".o_proj",
                        settings.projection_bias);
}

Value mlp(Network& network, const VitSettings& settings, const std::string& layer, Value x) {
  const Value gate = settings.gated ? network.linear(x, layer + ".gate_proj", settings.mlp_bias) : Value();
  const Value up = network.linear(x, layer + ".up_proj", settings.mlp_bias);
  network.graph().set_scope(layer + ".activation");
  const auto scaled = [](Value y, float factor) { return factor == 1 ? y : y * scalar(y, factor); };
  const Value active = scaled(unary(settings.activation, scaled(gate ? gate : up, settings.activation_scale)),
                              1 / settings.activation_scale);
  return network.linear(gate ? active * up : active, layer + ".down_proj", settings.mlp_bias);
}

}  // namespace

Value transformer_block(Network& network, const VitSettings& settings, int64_t index, Value tokens,
                        const RopeTables& rope, Value mask) {
  const std::string block = fmt::format("layer.{}", index);
  for (const int half : {1, 2}) {
    const Value normed = network.layer_norm(tokens, fmt::format("{}.norm{}", block, half), settings.epsilon);
    Value branch = half == 1 ? attend_to_itself(network, settings, block + ".attention", normed, rope, mask)
                             : mlp(network, settings, block + ".mlp", normed);
    const std::string layer_scale = fmt::format("{}.layer_scale{}.lambda1", block, half);
    if (network.has(layer_scale)) branch = branch * network.weight(layer_scale);
    network.graph().set_scope(fmt::format("{}.residual{}", block, half));
    tokens = branch + tokens;
  }
  return tokens;
}

VisionTransformer::VisionTransformer(Network& network, VitSettings settings) : network_(network), settings_(settings) {
  Value tokens = assemble_tokens(embed_patches());
  if (network_.has("pre_norm.weight")) tokens = network_.layer_norm(tokens, "pre_norm", settings_.epsilon);
  const RopeTables rope = settings_.rope
                              ? add_rope_tables(network_, *settings_.rope, grid_, tokens.shape()[2], settings_.heads)
                              : RopeTables();
  for (int64_t index = 0; index < settings_.blocks; ++index)
    tokens = block_outputs_.emplace_back(transformer_block(network_, settings_, index, tokens, rope));
  tokens_ = final_norm(tokens);
}

/// Pixels beyond the last whole patch are left out, as in Transformers.
Value VisionTransformer::embed_patches() {
  const std::string layer = "embeddings.patch_embeddings";
  const Value pixels = network_.pixels();
  const Shape kernel = network_.shape_of(layer + ".weight", 4);
  if (kernel[1] != 3) fail("'{}' is {}, not a convolution of RGB", layer, to_string(kernel));
  if (pixels.shape()[1] < kernel[2] || pixels.shape()[2] < kernel[3]) {
    fail("{}x{} is smaller than one patch of {}x{}", pixels.shape()[2], pixels.shape()[1], kernel[3], kernel[2]);
  }
  const Value patches =
      network_.convolve(pixels, layer, {.window = {.strides = kernel.part(2, 4)}}, settings_.patch_bias);
  const Shape shape = patches.shape();
  constexpr int64_t kMostPatches = work_limit(1 << 20);  // Those of 16x16 in the largest input.
  if (shape.rows() > kMostPatches) fail("{}x{} patches exceed the limit of {}", shape[2], shape[1], kMostPatches);
  grid_.rows = static_cast<int>(shape[1]);
  grid_.columns = static_cast<int>(shape[2]);
  return reshape(patches, {shape[0], shape[1] * shape[2], shape[3]});
}

/// Any class token and registers, and the patches, with learned positions added where the checkpoint has them.
Value VisionTransformer::assemble_tokens(Value patches) {
  network_.graph().set_scope("embeddings");
  const int64_t channels = patches.shape()[2];
  const auto tokens_of = [&](const std::string& name) { return reshape(network_.weight(name), {1, -1, channels}); };
  if (!settings_.class_token) return patches + resample_positions(tokens_of("embeddings.position_embeddings"));
  Value prefix = tokens_of("embeddings.cls_token");
  if (network_.has("embeddings.position_embeddings")) {
    const Value positions = tokens_of("embeddings.position_embeddings");
    prefix = prefix + slice(positions, 1, 0, 1);
    patches = patches + resample_positions(slice(positions, 1, 1, positions.shape()[1] - 1));
  }
  if (network_.config().get<int>("num_register_tokens", network_.has("embeddings.register_tokens")) > 0) {
    prefix = concat({prefix, tokens_of("embeddings.register_tokens")}, 1);
  }
  grid_.prefix = static_cast<int>(prefix.shape()[1]);
  const int64_t batch = patches.shape()[0];
  return concat({batch == 1 ? prefix : add_op(Broadcast{prefix.shape().with(0, batch)}, {prefix}), patches}, 1);
}

Value VisionTransformer::resample_positions(Value positions) const {
  const int64_t side = std::llround(std::sqrt(positions.shape()[1]));
  const int64_t channels = positions.shape()[2];
  const Value square = reshape(positions, {1, side, side, channels});
  if (grid_.rows == side && grid_.columns == side) return positions;
  if (settings_.buckets_positions) return bucket_positions(positions, side);
  Resize resize = settings_.position_resize;
  resize.height = Resize::Axis::half_pixel(side, grid_.rows);
  resize.width = Resize::Axis::half_pixel(side, grid_.columns);
  return reshape(add_op(resize, {square}), {1, -1, channels});
}

Value VisionTransformer::bucket_positions(Value positions, int64_t side) const {
  Tensor cells({DType::kI32, {int64_t{grid_.rows} * grid_.columns}});
  auto cell = cells.writable<int32_t>().begin();
  for (int64_t row = 0; row < grid_.rows; ++row) {
    for (int64_t column = 0; column < grid_.columns; ++column)
      *cell++ = static_cast<int32_t>(row * side / grid_.rows * side + column * side / grid_.columns);
  }
  return add_op(Gather{1}, {positions, network_.graph().add_constant(cells)});
}

Value VisionTransformer::final_norm(Value tokens) {
  return settings_.final_norm ? network_.layer_norm(tokens, "norm", settings_.epsilon) : tokens;
}

Value VisionTransformer::tokens_after(int64_t block, bool normed) {
  if (block < 0 || block >= std::ssize(block_outputs_))
    fail("{} asks for the output of block {}, of {}", network_.config().source(), block + 1, block_outputs_.size());
  return normed ? final_norm(block_outputs_[block]) : block_outputs_[block];
}

Value VisionTransformer::patches_of(Value tokens) const {
  return slice(tokens, 1, grid_.prefix, tokens.shape()[1] - grid_.prefix);
}

Value VisionTransformer::class_token() const {
  return reshape(slice(tokens_, 1, 0, 1), {tokens_.shape()[0], tokens_.shape()[2]});
}

Value VisionTransformer::pool_patches(Reduce::Function function) const {
  return reshape(add_op(Reduce{function, 1, 1}, {patches_of(tokens_)}), {tokens_.shape()[0], tokens_.shape()[2]});
}

void VisionTransformer::output_features(Value pooled) {
  network_.graph().add_output("last_hidden_state", tokens_);
  network_.model().grids["last_hidden_state"] = grid_;
  if (pooled) network_.graph().add_output("pooler_output", pooled);
}

void VisionTransformer::output_layers(const std::vector<int>& layers) {
  for (const int layer : chosen_layers(layers, block_outputs_.size(), "block")) {
    const std::string name = fmt::format("layer_{}", layer);
    const Value normed = final_norm(block_outputs_[layer]);
    if (settings_.final_norm) normed.node().name = name;
    network_.graph().set_scope(name);
    network_.graph().add_output(name, patches_of(normed));
    network_.model().grids[name] = {0, grid_.rows, grid_.columns};
  }
}

}  // namespace hexport
