#include "decoder/stages.h"

#include <fmt/core.h>

#include <cmath>

#include "ops/attention.h"
#include "ops/gather.h"
#include "ops/normalize.h"
#include "ops/product.h"
#include "quant/transforms/hadamard.h"
#include "quant/transforms/layers.h"
#include "quant/transforms/transform.h"

namespace hexport {

/// Nodes have the names of Transformers' layers.
class Stages::Builder {
 public:
  Builder(const Stages& stages, std::string prefix, int64_t tokens)
      : stages_(stages),
        prefix_(std::move(prefix)),
        stream_(graph_.add_input("x", {DType::kF32, {1, tokens, stages.model_.width()}})),
        rotation_(constant(stages.rotation_)) {}

  void attend(const DecoderBlock& block) {
    const int64_t depth = stages_.model_.rope.head_size;
    const Type table{DType::kF32, {stream_.shape()[1], depth}};
    const Value cos = graph_.add_input("cos", table), sin = graph_.add_input("sin", table);
    const Value past = graph_.add_input("past", {DType::kI32, {}});
    const auto turn = [&](Value x, const Tensor& gain) {
      if (gain.present()) x = reshape(norm(reshape(x, {1, -1, depth}), constant(gain)), x.shape().with(1, -1));
      return add_op(Rope{}, {x, cos, sin});
    };
    normalize("input_layernorm", block.attention_gain);
    const Value queries = turn(read("self_attn.q_proj", block.query), block.query_gain);
    const Value keys = turn(read("self_attn.k_proj", block.key), block.key_gain);
    const Value values = read("self_attn.v_proj", block.value);
    name("self_attn");
    const Attention attention{queries.shape()[2] / depth, 1 / std::sqrt(static_cast<float>(depth))};
    write("self_attn.o_proj", block.output, add_op(attention, {queries, keys, values, {}, past}));
  }

  void feed_forward(const DecoderBlock& block) {
    normalize("post_attention_layernorm", block.mlp_gain);
    const Value gate = read("mlp.gate_proj", block.gate), up = read("mlp.up_proj", block.up);
    name("mlp.act_fn");
    write("mlp.down_proj", block.down, unary(Unary::Function::kSilu, gate) * up);
  }

  void predict(const DecoderModel& model) {
    normalize("norm", model.final_gain);
    stream_ = read("lm_head", {model.head.present() ? model.head : model.embedding});
  }

  Graph finish(std::string output) && {
    graph_.add_output(std::move(output), stream_);
    fold_weights(graph_, stages_.machine_);
    return std::move(graph_);
  }

 private:
  void name(const std::string& layer) { graph_.set_scope(prefix_ + layer); }
  Value constant(const Tensor& tensor) { return tensor.present() ? graph_.add_constant(tensor) : Value(); }
  Value norm(Value x, Value gain) const { return add_op(Norm{stages_.model_.epsilon, false}, {x, gain}); }

  void normalize(const std::string& layer, const Tensor& gain) {
    name(layer);
    gain_ = constant(gain);
    normed_ = norm(stream_, rotation_ ? Value() : gain_);
  }

  Value read(const std::string& layer, const Projection& projection) {
    name(layer);
    const Value weights = constant(projection.weights);
    return linear(normed_, rotation_ ? linear(weights, rotation_ * gain_) : weights, constant(projection.bias));
  }

  void write(const std::string& layer, const Projection& projection, Value x) {
    name(layer);
    std::vector<Value> inputs = {x, constant(projection.weights)};
    if (projection.bias.present()) inputs.push_back(constant(projection.bias));
    if (rotation_) mix_outputs(inputs, rotation_);
    const Value branch = add_op(Linear{}, inputs);
    name(layer + ".residual");
    stream_ = stream_ + branch;
  }

  const Stages& stages_;
  std::string prefix_;
  Graph graph_;
  Value stream_, rotation_, normed_, gain_;
};

Stages::Stages(const DecoderModel& model, bool rotated, const Machine& machine)
    : model_(model), machine_(machine), rotation_(rotated ? hadamard(model.width()) : Tensor()) {}

Tensor Stages::embedding() const {
  if (!rotation_.present()) return model_.embedding;
  return evaluate(Linear{}, {model_.embedding.to(DType::kF32), rotation_}, machine_);
}

Graph Stages::block(size_t index, int64_t tokens) const {
  Builder builder(*this, fmt::format("layers.{}.", index), tokens);
  builder.attend(model_.blocks[index]);
  builder.feed_forward(model_.blocks[index]);
  return std::move(builder).finish("x");
}

Graph Stages::head(int64_t tokens) const {
  Builder builder(*this, "", tokens);
  builder.predict(model_);
  return std::move(builder).finish("logits");
}

std::vector<Tensor> opening_positions(const RopeSettings& rope, int64_t tokens) {
  const RopeAngles angles(rope, 0, tokens, 2);
  return {angles.cos, angles.sin, Tensor::of<int32_t>({}, {0})};
}

Tensor embed(const Tensor& table, Span<const Token> tokens) {
  const Tensor ids = Tensor::of<Token>({1, std::ssize(tokens)}, {tokens.begin(), tokens.end()});
  return evaluate(Gather{}, {table, ids}).to(DType::kF32);
}

}  // namespace hexport
