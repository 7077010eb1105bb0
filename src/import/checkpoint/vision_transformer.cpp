#include "import/checkpoint/vision_transformer.h"

#include <cmath>
#include <set>

#include "ops/attention.h"
#include "ops/conv.h"
#include "support/text.h"

namespace hexport {
namespace {

constexpr int64_t kMaxBlocks = 1024;

Value resample_positions(Value positions, const Patches& patches, Resize resize) {
  const int64_t side = std::llround(std::sqrt(positions.shape()[1]));
  const int64_t channels = positions.shape()[2];
  const Value square = reshape(positions, {1, side, side, channels});
  if (patches.rows == side && patches.columns == side) return positions;
  resize.height = Resize::Axis::half_pixel(side, patches.rows);
  resize.width = Resize::Axis::half_pixel(side, patches.columns);
  return reshape(add_op(resize, {square}), patches.tokens.shape());
}

Value attend(Network& network, const Encoder& encoder, Value x, const std::string& layer) {
  const auto project = [&](const char* name, bool has_bias, bool turns) {
    const Value y = network.linear(x, layer + name, has_bias);
    return turns && encoder.cos ? add_op(Rope{}, {y, encoder.cos, encoder.sin}) : y;
  };
  const Value queries = project(".q_proj", encoder.query_bias, true);
  const Value keys = project(".k_proj", encoder.key_bias, true);
  const Value values = project(".v_proj", encoder.value_bias, false);
  network.graph().set_scope(layer);
  const auto scale = static_cast<float>(std::sqrt(static_cast<double>(encoder.heads) / queries.shape()[-1]));
  const Value mixed = add_op(Attention{encoder.heads, scale}, {queries, keys, values});
  return network.linear(mixed, layer + ".o_proj", encoder.projection_bias);
}

Value feed_forward(Network& network, const Encoder& encoder, Value x, const std::string& layer) {
  Value gate, up;
  if (network.has(layer + ".weights_in.weight")) {  // DINOv2's SwiGLU: the gate's rows, then the others.
    network.graph().set_scope(layer + ".weights_in");
    const Value weights = network.weight(layer + ".weights_in.weight"),
                bias = network.weight(layer + ".weights_in.bias");
    const int64_t half = weights.shape()[0] / 2;
    gate = linear(x, slice(weights, 0, 0, half), slice(bias, 0, 0, half));
    up = linear(x, slice(weights, 0, half, half), slice(bias, 0, half, half));
  } else {
    if (encoder.gated) gate = network.linear(x, layer + ".gate_proj", encoder.mlp_bias);
    up = network.linear(x, layer + ".up_proj", encoder.mlp_bias);
  }
  network.graph().set_scope(layer + ".activation");
  const Value hidden = gate ? unary(encoder.activation, gate) * up : unary(encoder.activation, up);
  return network.linear(hidden, layer + ".down_proj", encoder.mlp_bias);
}

Value add_branch(Network& network, Value stream, Value branch, const std::string& block, int number) {
  const std::string layer_scale = fmt::format("{}.layer_scale{}.lambda1", block, number);
  if (network.has(layer_scale)) branch = branch * network.weight(layer_scale);
  network.graph().set_scope(fmt::format("{}.residual{}", block, number));
  return branch + stream;
}

}  // namespace

Patches embed_patches(Network& network) {
  const std::string layer = "embeddings.patch_embeddings";
  const Value pixels = network.pixels();
  const Shape kernel = network.weight(layer + ".weight").shape();
  if (kernel.rank() != 4 || kernel[1] != 3) fail("'{}' is {}, not a convolution of RGB", layer, to_string(kernel));
  if (pixels.shape()[1] < kernel[2] || pixels.shape()[2] < kernel[3]) {
    fail("{}x{} is smaller than one patch of {}x{}", pixels.shape()[2], pixels.shape()[1], kernel[3], kernel[2]);
  }
  const Value grid = network.convolve(pixels, layer, {.window = {.strides = kernel.part(2, 4)}});
  const Shape shape = grid.shape();
  return {reshape(grid, {1, shape[1] * shape[2], shape[3]}), static_cast<int>(shape[1]), static_cast<int>(shape[2])};
}

Value assemble_tokens(Network& network, const Patches& patches, Resize resize) {
  network.graph().set_scope("embeddings");
  const int64_t channels = patches.tokens.shape()[2];
  const auto tokens_of = [&](const std::string& name) { return reshape(network.weight(name), {1, -1, channels}); };
  std::vector<Value> parts = {tokens_of("embeddings.cls_token"), patches.tokens};
  if (network.has("embeddings.position_embeddings")) {
    const Value positions = tokens_of("embeddings.position_embeddings");
    parts[0] = parts[0] + slice(positions, 1, 0, 1);
    parts[1] = parts[1] + resample_positions(slice(positions, 1, 1, positions.shape()[1] - 1), patches, resize);
  }
  if (network.config().get<int>("num_register_tokens", network.has("embeddings.register_tokens")) > 0) {
    parts[0] = concat({parts[0], tokens_of("embeddings.register_tokens")}, 1);
  }
  return concat(parts, 1);
}

Value Encoder::run(Network& network, Value tokens) {
  const int64_t blocks = network.config().count("num_hidden_layers", kMaxBlocks, 12);
  for (int64_t index = 0; index < blocks; ++index) {
    const std::string block = fmt::format("layer.{}", index);
    Value normed = network.layer_norm(tokens, block + ".norm1", epsilon);
    tokens = add_branch(network, tokens, attend(network, *this, normed, block + ".attention"), block, 1);
    normed = network.layer_norm(tokens, block + ".norm2", epsilon);
    tokens = add_branch(network, tokens, feed_forward(network, *this, normed, block + ".mlp"), block, 2);
    block_outputs.push_back(tokens);
  }
  return network.layer_norm(tokens, "norm", epsilon);
}

void Encoder::output_features(Network& network, const Patches& patches, Value tokens, Value pooled) {
  network.graph().add_output("last_hidden_state", tokens);
  const auto prefix = static_cast<int>(tokens.shape()[1] - patches.tokens.shape()[1]);
  network.model().grids["last_hidden_state"] = {prefix, patches.rows, patches.columns};
  if (pooled) network.graph().add_output("pooler_output", pooled);
}

void Encoder::output_layers(Network& network, const Patches& patches, const std::vector<int>& layers) const {
  for (const int layer : std::set(layers.begin(), layers.end())) {
    if (layer < 0 || layer >= std::ssize(block_outputs)) {
      fail("--layers asks for block {}, but this model's blocks are 0 to {}", layer, block_outputs.size() - 1);
    }
    const std::string name = fmt::format("layer_{}", layer);
    const Value normed = network.layer_norm(block_outputs[layer], "norm", epsilon);
    const int64_t count = patches.tokens.shape()[1];
    normed.node().name = name;
    network.graph().set_scope(name);
    network.graph().add_output(name, slice(normed, 1, normed.shape()[1] - count, count));
    network.model().grids[name] = {0, patches.rows, patches.columns};
  }
}

Value class_token(Value tokens) { return reshape(slice(tokens, 1, 0, 1), {1, tokens.shape()[2]}); }

}  // namespace hexport
