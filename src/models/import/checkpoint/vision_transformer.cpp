#include "models/import/checkpoint/vision_transformer.h"

#include <cmath>

#include "core/ops/attention.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/reduce.h"
#include "support/common/fuzzing.h"
#include "support/common/text.h"

namespace hexport {

VisionTransformer::VisionTransformer(Network& network, VitSettings settings) : network_(network), settings_(settings) {
  Value tokens = assemble_tokens(embed_patches());
  if (settings_.rope) rope_ = add_rope_tables(network_, *settings_.rope, grid_, tokens.shape()[2], settings_.heads);
  for (int64_t index = 0; index < settings_.blocks; ++index) {
    const std::string block = fmt::format("layer.{}", index);
    Value normed = network_.layer_norm(tokens, block + ".norm1", settings_.epsilon);
    tokens = add_branch(tokens, attend(normed, block + ".attention"), block, 1);
    normed = network_.layer_norm(tokens, block + ".norm2", settings_.epsilon);
    tokens = add_branch(tokens, feed_forward(normed, block + ".mlp"), block, 2);
    block_outputs_.push_back(tokens);
  }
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
  const Value patches = network_.convolve(pixels, layer, {.window = {.strides = kernel.part(2, 4)}});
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

Value VisionTransformer::attend(Value x, const std::string& layer) {
  const auto project = [&](const char* name, bool has_bias, bool turns) {
    const Value y = network_.linear(x, layer + name, has_bias);
    return turns && settings_.rope ? add_op(Rope{}, {y, rope_.cos, rope_.sin}) : y;
  };
  const Value queries = project(".q_proj", settings_.query_bias, true);
  const Value keys = project(".k_proj", settings_.key_bias, true);
  const Value values = project(".v_proj", settings_.value_bias, false);
  network_.graph().set_scope(layer);
  const auto scale = static_cast<float>(std::sqrt(static_cast<double>(settings_.heads) / queries.shape()[-1]));
  const Value mixed = add_op(Attention{settings_.heads, scale}, {queries, keys, values});
  return network_.linear(mixed, layer + ".o_proj", settings_.projection_bias);
}

Value VisionTransformer::feed_forward(Value x, const std::string& layer) {
  const Value gate = settings_.gated ? network_.linear(x, layer + ".gate_proj", settings_.mlp_bias) : Value();
  const Value up = network_.linear(x, layer + ".up_proj", settings_.mlp_bias);
  network_.graph().set_scope(layer + ".activation");
  const Value hidden = gate ? unary(settings_.activation, gate) * up : unary(settings_.activation, up);
  return network_.linear(hidden, layer + ".down_proj", settings_.mlp_bias);
}

Value VisionTransformer::add_branch(Value stream, Value branch, const std::string& block, int number) {
  const std::string layer_scale = fmt::format("{}.layer_scale{}.lambda1", block, number);
  if (network_.has(layer_scale)) branch = branch * network_.weight(layer_scale);
  network_.graph().set_scope(fmt::format("{}.residual{}", block, number));
  return branch + stream;
}

Value VisionTransformer::final_norm(Value tokens) {
  return settings_.final_norm ? network_.layer_norm(tokens, "norm", settings_.epsilon) : tokens;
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
