#include "models/import/decoder/block.h"

#include <cmath>

#include "compiler/ir/build.h"
#include "compiler/ir/tensors.h"
#include "core/ops/attention.h"
#include "core/ops/gather.h"
#include "core/ops/normalize.h"
#include "models/import/checkpoint/network.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/file.h"

namespace hexport {
namespace {

bool has_only_numbers(const Tensor& weights) {
  constexpr int64_t kSliceRows = 1024;  // The whole of an embedding in f32 can take gigabytes.
  for (int64_t first = 0; first < weights.shape()[0]; first += kSliceRows) {
    const Tensor rows = rows_of(weights, first, std::min(kSliceRows, weights.shape()[0] - first)).to(DType::kF32);
    if (!std::ranges::all_of(rows.values(), [](float value) { return std::isfinite(value); })) return false;
  }
  return true;
}

}  // namespace

Tensor DecoderWeights::take(const std::string& name, const Shape& shape) {
  if (!unread.contains(name)) fail("{} lacks the weight '{}', which its config.json calls for", decoder.name, name);
  Tensor weight = std::move(unread.extract(name).mapped());
  if (!is_float(weight.dtype()) || weight.shape() != shape) {
    fail("the weight '{}' of {} is {}, but its config.json calls for floats {}", name, decoder.name,
         to_string(weight.type()), to_string(shape));
  }
  decoder.float_bytes += weight.count() * sizeof(float);
  const std::string layer = name.substr(0, name.rfind('.'));
  if (!has_only_numbers(weight) && std::ranges::count(decoder.obstacles, layer, &Obstacle::node) == 0)
    decoder.obstacles.push_back(
        {layer, "layer", "some weights are infinite or NaN", "check that the model is not damaged"});
  drop_mapped_pages();
  return weight;
}

Block::Block(const Settings& config, const RopeConfig& rope, DecoderWeights& weights, int64_t index, Graph& stage)
    : config_(config),
      rope_(rope),
      weights_(weights),
      index_(index),
      prefix_(index == kEnding ? "" : fmt::format("layers.{}.", index)),
      stage_(stage) {
  stream_ = as_port(PortRole::kStream,
                    stage.add_input("x", {DType::kF32, {1, kNominalTokens, config.count("hidden_size", INT32_MAX)}}));
}

Value Block::weight(const std::string& layer, const Shape& shape) {
  stage_.set_scope(prefix_ + layer);
  return stage_.add_constant(weights_.take("model." + prefix_ + layer + ".weight", shape));
}

void Block::unfuse(const std::string& layer, const std::vector<std::pair<std::string, int64_t>>& parts) {
  int64_t rows = 0;
  for (const auto& [name, outputs] : parts) rows += outputs;
  const Tensor whole = weights_.take("model." + prefix_ + layer + ".weight", {rows, stream_.shape()[2]});
  weights_.decoder.float_bytes -= whole.count() * sizeof(float);  // The parts are yet to be counted.
  for (int64_t first = 0; const auto& [name, outputs] : parts)
    weights_.unread["model." + prefix_ + name + ".weight"] =
        rows_of(whole, std::exchange(first, first + outputs), outputs);
}

Value Block::norm(Value x, const std::string& layer, Gain gain) {
  Value weights = weight(layer, {x.shape()[-1]});
  if (gain.offset != 0 || gain.factor != 1) weights = (weights + scalar(x, gain.offset)) * scalar(x, gain.factor);
  return add_op(Norm{positive_in(config_, "rms_norm_eps", 1e-6f), false}, {x, weights});
}

Value Block::norm_heads(Value x, const std::string& layer, Gain gain) {
  stage_.set_scope(prefix_ + layer);
  return reshape(norm(reshape(x, {1, -1, head_size()}), layer, gain), x.shape().with(1, -1));
}

Value Block::scale(Value x, float factor) {
  stage_.set_scope(x.node().op ? x.node().name + ".scaled" : "embed_tokens.scaled");
  return factor == 1 ? x : x * scalar(x, factor);
}

Value Block::project(Value x, const std::string& layer, int64_t outputs, bool biased) {
  const Value weights = weight(layer, {outputs, x.shape()[-1]});
  const Tensor bias = biased ? weights_.take_if_there("model." + prefix_ + layer + ".bias", {outputs}) : Tensor();
  return linear(x, weights, bias.present() ? stage_.add_constant(bias) : Value());
}

std::pair<int64_t, int64_t> Block::head_counts() const {
  const int64_t heads = config_.count("num_attention_heads", INT32_MAX),
                shared = config_.count("num_key_value_heads", heads, heads);
  if (heads % shared != 0) fail("{}: {} heads cannot share {} keys evenly", config_.source(), heads, shared);
  return {heads, shared};
}

/// RoPE pairs each channel with the one half a head away. Where only a part of the head turns, its halves are moved to
/// those places, and the other channels fill the gaps. The scores do not notice, as queries and keys move alike.
Value Block::with_turned_pairs_first(Value layer, float gain_of_the_rest) {
  if (rope_.turned == head_size()) return layer;
  const int64_t outputs = layer.shape()[2], half = head_size() / 2, pairs = rope_.turned / 2;
  std::vector<int32_t> order;
  std::vector<float> gains;
  for (int64_t channel = 0; channel < outputs; ++channel) {
    const int64_t side = channel / half % 2, pair = channel % half, head = channel - side * half - pair;
    order.push_back(static_cast<int32_t>(head + pair + (pair < pairs ? side * pairs : pairs + side * (half - pairs))));
    gains.push_back(pair < pairs ? 1 : gain_of_the_rest);
  }
  const auto moved = [&](Value rows, const Shape& of_gains) {
    return add_op(Gather{}, {rows, stage_.add_constant(Tensor::of({outputs}, order))}) *
           stage_.add_constant(Tensor::of(of_gains, gains));
  };
  std::vector<Value> inputs = layer.inputs();
  inputs.resize(3);
  return linear(inputs[0], moved(inputs[1], {outputs, 1}), inputs[2] ? moved(inputs[2], {outputs}) : Value());
}

/// RoPE's gain goes into the scale of the scores, so the channels that do not turn take its inverse.
Block::Heads Block::project_heads(Value x, bool biased) {
  const auto [heads, shared] = head_counts();
  return {with_turned_pairs_first(project(x, "self_attn.q_proj", heads * head_size(), biased),
                                  1 / (rope_.gain * rope_.gain)),
          with_turned_pairs_first(project(x, "self_attn.k_proj", shared * head_size(), biased), 1),
          project(x, "self_attn.v_proj", shared * head_size(), biased), 1 / std::sqrt(static_cast<float>(head_size()))};
}

Value Block::attend(const Heads& heads, bool biased) {
  using enum PortRole;
  const bool slides = !rope_.slides.empty() && rope_.slides[index_], has_local_tables = slides && rope_.local_theta > 0;
  Attention attention{heads.queries.shape()[2] / head_size(), heads.scale, slides ? rope_.window : 0};
  Value queries = heads.queries, keys = heads.keys;
  if (heads.turns) {
    const Type table{DType::kF32, {kNominalTokens, head_size()}};
    const Value cos = as_port(has_local_tables ? kLocalCos : kCos, stage_.add_input("cos", table));
    const Value sin = as_port(has_local_tables ? kLocalSin : kSin, stage_.add_input("sin", table));
    for (Value* x : {&queries, &keys}) stage_.set_scope_of(x->node()), *x = add_op(Rope{}, {*x, cos, sin});
    if (!has_local_tables) attention.scale *= rope_.gain * rope_.gain;
  }
  const Value past = as_port(kPast, stage_.add_input("past", {DType::kI32, {}}));
  stage_.set_scope(prefix_ + "self_attn");
  return project(add_op(attention, {queries, keys, heads.values, {}, past}), "self_attn.o_proj", stream_.shape()[2],
                 biased);
}

Value Block::gated_mlp(Value x, bool biased) {
  const int64_t hidden = config_.count("intermediate_size", INT32_MAX);
  const Value gate = project(x, "mlp.gate_proj", hidden, biased), up = project(x, "mlp.up_proj", hidden, biased);
  stage_.set_scope(prefix_ + "mlp.act_fn");
  const Value opened = unary(activation_in(config_, "hidden_act", "silu"), gate);
  stage_.set_scope(prefix_ + "mlp");
  return project(opened * up, "mlp.down_proj", x.shape()[2], biased);
}

Value Block::join(Value x, Value branch) {
  stage_.set_scope(branch.node().name + ".residual");
  return x + branch;
}

}  // namespace hexport
