#include "compiler/decoder/stages.h"

#include <fmt/core.h>

#include <cmath>

#include "compiler/ir/build.h"
#include "compiler/ir/tensors.h"
#include "compiler/quant/transforms/hadamard.h"
#include "core/ops/attention.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"

namespace hexport {

/// Nodes have the names of Transformers' layers.
class Stages::Builder {
 public:
  Builder(const Stages& stages, std::string prefix, int64_t tokens)
      : stages_(stages),
        prefix_(std::move(prefix)),
        stream_(graph_.add_input("x", {DType::kF32, {1, tokens, stages.model_.width()}})) {}

  void enter() {
    name("embed_tokens");
    stream_ = linear(stream_, constant(stages_.rotation_));
  }

  void attend(const DecoderBlock& block) {
    const int64_t depth = stages_.model_.rope.head_size;
    const Type table{DType::kF32, {stream_.shape()[1], depth}};
    const Value cos = graph_.add_input("cos", table), sin = graph_.add_input("sin", table);
    const Value past = graph_.add_input("past", {DType::kI32, {}});
    const auto turn = [&](Value x, const Tensor& gain) {
      if (gain.present()) x = reshape(norm(reshape(x, {1, -1, depth}), constant(gain)), x.shape().with(1, -1));
      return add_op(Rope{}, {x, cos, sin});
    };
    const Basis heads{.rotation = stages_.head_rotation_};
    normalize("input_layernorm", block.attention_gain);
    const Value queries = turn(read("self_attn.q_proj", block.query), block.query_gain);
    const Value keys = turn(read("self_attn.k_proj", block.key), block.key_gain);
    const Value values = read("self_attn.v_proj", block.value, heads);
    name("self_attn");
    const Attention attention{queries.shape()[2] / depth, 1 / std::sqrt(static_cast<float>(depth))};
    const Value mixed = add_op(attention, {queries, keys, values, {}, past});
    join("self_attn.o_proj", write("self_attn.o_proj", block.output, mixed, heads));
  }

  void feed_forward(const DecoderBlock& block, const std::vector<float>& apart) {
    normalize("post_attention_layernorm", block.mlp_gain);
    if (apart.empty()) return join("mlp.down_proj", mlp(block, {}, block.down));
    const Value ordinary = mlp(block, {indices_of(apart, 0)}, block.down);
    suffix_ = ".outliers";
    const Value outliers = mlp(block, {indices_of(apart, 1)}, {block.down.weights, {}, block.down.update});
    suffix_.clear();
    join("mlp.down_proj", ordinary + outliers);
  }

  void predict(const DecoderModel& model) {
    normalize("norm", model.final_gain);
    stream_ = read("lm_head", {model.head.present() ? model.head : model.embedding});
  }

  Block finish(std::string output) && {
    graph_.add_output(std::move(output), stream_);
    return {std::move(graph_), std::move(sites_)};
  }

 private:
  void name(const std::string& layer) { graph_.set_scope(prefix_ + layer + suffix_); }
  Value constant(const Tensor& tensor) { return tensor.present() ? graph_.add_constant(tensor) : Value(); }
  Value norm(Value x, Value gain) const { return add_op(Norm{stages_.model_.epsilon, false}, {x, gain}); }

  void normalize(const std::string& layer, const Tensor& gain) {
    name(layer);
    const bool folds = stages_.rotation_.present();
    normed_basis_ = folds ? Basis{.gain = gain.to(DType::kF32), .rotation = stages_.rotation_} : Basis();
    normed_ = norm(stream_, folds ? Value() : constant(gain));
  }

  Value mlp(const DecoderBlock& block, const Basis& neurons, const Projection& down) {
    const Value gate = read("mlp.gate_proj", block.gate, neurons), up = read("mlp.up_proj", block.up, neurons);
    name("mlp.act_fn");
    return write("mlp.down_proj", down, unary(Unary::Function::kSilu, gate) * up, neurons);
  }

  Value read(const std::string& layer, const Projection& projection, const Basis& written = {}) {
    return project(layer, projection, normed_, normed_basis_, written);
  }

  Value write(const std::string& layer, const Projection& projection, Value x, const Basis& basis) {
    return project(layer, projection, x, basis, {.rotation = stages_.rotation_});
  }

  void join(const std::string& layer, Value branch) {
    name(layer + ".residual");
    stream_ = stream_ + branch;
  }

  Value project(const std::string& layer, const Projection& projection, Value x, const Basis& from, const Basis& to) {
    const Shape& shape = projection.weights.shape();
    sites_.push_back({prefix_ + layer, prefix_ + layer + suffix_, shape[1], shape[0], from, to});
    Tensor weights = changed(merged_weights(projection), from);
    if (to.changes()) weights = transposed(changed(transposed(weights.to(DType::kF32)), to));
    name(layer);
    return linear(x, constant(weights), constant(projection.bias.present() ? changed(projection.bias, to) : Tensor()));
  }

  Tensor merged_weights(const Projection& projection) const {
    if (!projection.update) return projection.weights;
    const Tensor change =
        evaluate(MatMul{}, {transposed(projection.update->b), projection.update->a}, stages_.machine_);
    return evaluate(Binary{Binary::Function::kAdd}, {projection.weights.to(DType::kF32), change}, stages_.machine_);
  }

  Tensor transposed(const Tensor& matrix) const { return evaluate(Transpose{{1, 0}}, {matrix}, stages_.machine_); }

  Tensor changed(const Tensor& rows, const Basis& basis) const {
    Serial serial;
    return basis.apply(rows, stages_.machine_.parallel != nullptr ? *stages_.machine_.parallel : serial);
  }

  const Stages& stages_;
  std::string prefix_, suffix_;
  Graph graph_;
  std::vector<AdapterSite> sites_;
  Value stream_, normed_;
  Basis normed_basis_;
};

Stages::Stages(const DecoderModel& model, bool rotated, const Machine& machine)
    : model_(model),
      machine_(machine),
      rotation_(rotated ? hadamard(model.width()) : Tensor()),
      head_rotation_(rotated ? hadamard(model.rope.head_size) : Tensor()) {}

Tensor Stages::embedding() const {
  if (!rotation_.present()) return model_.embedding;
  return evaluate(Linear{}, {model_.embedding.to(DType::kF32), rotation_}, machine_);
}

Graph Stages::entrance(int64_t tokens) const {
  Builder builder(*this, "", tokens);
  builder.enter();
  return std::move(builder).finish("x").graph;
}

Block Stages::block(size_t index, int64_t tokens, const std::vector<float>& apart) const {
  Builder builder(*this, fmt::format("layers.{}.", index), tokens);
  builder.attend(model_.blocks[index]);
  builder.feed_forward(model_.blocks[index], apart);
  return std::move(builder).finish("x");
}

Graph Stages::head(int64_t tokens) const {
  Builder builder(*this, "", tokens);
  builder.predict(model_);
  return std::move(builder).finish("logits").graph;
}

std::vector<Tensor> opening_positions(const RopeSettings& rope, int64_t tokens) {
  const RopeAngles angles(rope, 0, tokens, 2);
  return {angles.cos, angles.sin, Tensor::of<int32_t>({}, {0})};
}

}  // namespace hexport
