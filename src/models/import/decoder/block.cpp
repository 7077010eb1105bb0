#include "models/import/decoder/block.h"

#include <cmath>

#include "compiler/ir/build.h"
#include "compiler/ir/tensors.h"
#include "core/ops/attention.h"
#include "core/ops/normalize.h"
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

Block::Block(const Settings& config, int64_t head_size, DecoderWeights& weights, std::string prefix, Graph& stage)
    : config_(config), head_size_(head_size), weights_(weights), prefix_(std::move(prefix)), stage_(stage) {
  stream_ = as_port(PortRole::kStream,
                    stage.add_input("x", {DType::kF32, {1, kNominalTokens, config.count("hidden_size", INT32_MAX)}}));
}

Value Block::weight(const std::string& layer, const Shape& shape) {
  stage_.set_scope(prefix_ + layer);
  return stage_.add_constant(weights_.take("model." + prefix_ + layer + ".weight", shape));
}

Value Block::norm(Value x, const std::string& layer) {
  const auto epsilon = config_.get<float>("rms_norm_eps", 1e-6f);
  if (!(epsilon > 0) || !std::isfinite(epsilon)) fail("{}: rms_norm_eps must be above 0", config_.source());
  return add_op(Norm{epsilon, false}, {x, weight(layer, {x.shape()[-1]})});
}

Value Block::norm_heads(Value x, const std::string& layer) {
  stage_.set_scope(prefix_ + layer);
  return reshape(norm(reshape(x, {1, -1, head_size_}), layer), x.shape().with(1, -1));
}

Value Block::project(Value x, const std::string& layer, int64_t outputs, bool biased) {
  const Value weights = weight(layer, {outputs, x.shape()[-1]});
  const Tensor bias = biased ? weights_.take_if_there("model." + prefix_ + layer + ".bias", {outputs}) : Tensor();
  return linear(x, weights, bias.present() ? stage_.add_constant(bias) : Value());
}

Block::Heads Block::project_heads(Value x, bool biased) {
  const int64_t heads = config_.count("num_attention_heads", INT32_MAX),
                shared = config_.count("num_key_value_heads", heads, heads);
  if (heads % shared != 0) fail("{}: {} heads cannot share {} keys evenly", config_.source(), heads, shared);
  return {project(x, "self_attn.q_proj", heads * head_size_, biased),
          project(x, "self_attn.k_proj", shared * head_size_, biased),
          project(x, "self_attn.v_proj", shared * head_size_, biased)};
}

Value Block::attend(const Heads& heads, bool biased) {
  const Type table{DType::kF32, {kNominalTokens, head_size_}};
  const Value cos = as_port(PortRole::kCos, stage_.add_input("cos", table));
  const Value sin = as_port(PortRole::kSin, stage_.add_input("sin", table));
  const Value past = as_port(PortRole::kPast, stage_.add_input("past", {DType::kI32, {}}));
  const auto turned = [&](Value x) { return stage_.set_scope_of(x.node()), add_op(Rope{}, {x, cos, sin}); };
  const Value queries = turned(heads.queries), keys = turned(heads.keys);
  stage_.set_scope(prefix_ + "self_attn");
  const Attention attention{queries.shape()[2] / head_size_, 1 / std::sqrt(static_cast<float>(head_size_))};
  return project(add_op(attention, {queries, keys, heads.values, {}, past}), "self_attn.o_proj", stream_.shape()[2],
                 biased);
}

Value Block::gated_mlp(Value x, bool biased) {
  const int64_t hidden = config_.count("intermediate_size", INT32_MAX);
  const Value gate = project(x, "mlp.gate_proj", hidden, biased), up = project(x, "mlp.up_proj", hidden, biased);
  stage_.set_scope(prefix_ + "mlp.act_fn");
  const Value opened = unary(Unary::Function::kSilu, gate);
  stage_.set_scope(prefix_ + "mlp");
  return project(opened * up, "mlp.down_proj", x.shape()[2], biased);
}

Value Block::join(Value x, Value branch) {
  stage_.set_scope(branch.node().name + ".residual");
  return x + branch;
}

}  // namespace hexport
