#include "compiler/ir/build.h"
#include "compiler/ir/interpreter.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "models/import/decoder/onnx_decoder.h"
#include "support/common/text.h"

namespace hexport {
namespace {

Tensor as_stored(Value constant) { return constant.node().encoding ? constant.tensor() : constant.node().stored; }

/// MatMul's weights are [in, out]. Their transpose goes to a nameless file, so that memory need not hold a whole model.
Tensor mapped_transpose(const Tensor& weights) {
  const Tensor transposed = evaluate(Transpose{{1, 0}}, {weights.to(weights.dtype())});
  return {transposed.type(), kept_on_disk(transposed.bytes().span())};
}

/// The matrix that a value looks rows up in or multiplies by; none if it does neither.
Value weights_of(Value value) {
  if (!value.is<Gather>() && !value.is<MatMul>() && !value.is<Linear>()) return {};
  const Value weights = value.input(value.is<Gather>() ? 0 : 1);
  return weights.is_constant() && weights.rank() == 2 ? weights : Value();
}

/// The embedding, or a product with weights, and all that is done with its result before the next one.
struct Stretch {
  Value start;
  std::vector<Value> addends, factors;  ///< Constant vectors.
  bool activated = false;
};

/// Cuts all that depends on the tokens into stretches. A value belongs to the last one that it depends on.
class Stretches {
 public:
  explicit Stretches(Graph& graph) : graph_(graph), owners_(graph.size(), kNone) {
    for (NodeId id = 0; id < graph.size(); ++id) visit(graph.value(id));
  }

  size_t size() const { return stretches_.size() - 1; }
  const Stretch& operator[](size_t index) const { return stretches_[index + 1]; }

  size_t index_of_output(const std::string& name) const {
    const auto output = std::ranges::find(graph_.outputs(), name, &GraphOutput::name);
    if (output == graph_.outputs().end()) fail("it has no output '{}'", name);
    return owners_[output->node] - 1;
  }

 private:
  static constexpr int kNone = -1;

  void visit(Value value) {
    int& owner = owners_[value.id()];
    for (const NodeId input : value.node().inputs) owner = std::max(owner, input == kNoNode ? kNone : owners_[input]);
    const bool is_tokens = value.node().role == Node::Role::kInput && value.node().name == "input_ids";
    if (is_tokens || (owner != kNone && weights_of(value))) {
      owner = static_cast<int>(stretches_.size());
      stretches_.push_back({value});
    }
    if (owner != kNone) note(value, stretches_[owner]);
  }

  static void note(Value value, Stretch& stretch) {
    stretch.activated |= is(value, Unary::Function::kSigmoid) || is(value, Unary::Function::kSilu);
    for (const Value input : value.inputs()) {
      if (!input.is_constant() || input.rank() == 0 || input.shape().rows() != 1) continue;
      if (is(value, Binary::Function::kAdd) || value.is<Linear>()) stretch.addends.push_back(input);
      if (is(value, Binary::Function::kMultiply) || value.is<Norm>()) stretch.factors.push_back(input);
    }
  }

  Graph& graph_;
  std::vector<int> owners_;
  std::vector<Stretch> stretches_;  // The first is of the token ids themselves.
};

Tensor vector_among(const std::vector<Value>& vectors, int64_t size) {
  const auto found = std::ranges::find(vectors, size, [](Value vector) { return vector.type().count(); });
  return found == vectors.end() ? Tensor() : as_stored(*found).reshaped({size});
}

/// In any order that can run, a block's stretches are: queries, keys and values; the output; gate and up; down.
class WeightFinder {
 public:
  WeightFinder(Graph& graph, const Settings& config, int64_t head_size)
      : stretches_(graph), config_(config), head_size_(head_size) {}

  std::map<std::string, Tensor> find() && {
    const int64_t blocks = config_.count("num_hidden_layers", INT32_MAX);
    if (std::cmp_not_equal(stretches_.size(), blocks * kPerBlock + 2) || !stretches_[0].start.is<Gather>()) {
      fail("it uses {} matrices of weights, where an embedding, the {} of config.json and a head have {}",
           stretches_.size(), counted(blocks, "block"), blocks * kPerBlock + 2);
    }
    weights_["model.embed_tokens.weight"] = as_stored(weights_of(stretches_[0].start));
    for (int64_t block = 0; block < blocks; ++block) add_block(block);
    add_gain("model.norm", blocks * kPerBlock, width_);
    add_projection("lm_head", blocks * kPerBlock + 1);
    return std::move(weights_);
  }

 private:
  static constexpr int64_t kPerBlock = 7;

  void add_block(int64_t block) {
    const size_t before = block * kPerBlock, output = before + 4, down = before + kPerBlock;
    const size_t key = stretches_.index_of_output(fmt::format("present.{}.key", block));
    const size_t value = stretches_.index_of_output(fmt::format("present.{}.value", block));
    if (key == value || std::min(key, value) <= before || std::max(key, value) >= output)
      fail("the keys and values of its block {} are not two of that block's first three products", block);
    size_t query = before + 1, gate = output + 1, up = output + 2;
    while (query == key || query == value) ++query;
    if (stretches_[up].activated) std::swap(gate, up);
    if (!stretches_[gate].activated) fail("its block {} has no SiLU", block);

    const std::string layer = fmt::format("model.layers.{}.", block);
    add_gain(layer + "input_layernorm", before, width_);
    add_gain(layer + "post_attention_layernorm", output, width_);
    if (config_.get<std::string>("model_type") == "qwen3") {
      add_gain(layer + "self_attn.q_norm", query, head_size_);
      add_gain(layer + "self_attn.k_norm", key, head_size_);
    }
    add_projection(layer + "self_attn.q_proj", query);
    add_projection(layer + "self_attn.k_proj", key);
    add_projection(layer + "self_attn.v_proj", value);
    add_projection(layer + "self_attn.o_proj", output);
    add_projection(layer + "mlp.gate_proj", gate);
    add_projection(layer + "mlp.up_proj", up);
    add_projection(layer + "mlp.down_proj", down);
  }

  /// Optimizers drop a gain that is all ones.
  void add_gain(const std::string& layer, size_t stretch, int64_t size) {
    const Tensor gain = vector_among(stretches_[stretch].factors, size);
    weights_[layer + ".weight"] = gain.present() ? gain : Tensor::filled({size}, 1);
  }

  void add_projection(const std::string& layer, size_t stretch) {
    const Value product = stretches_[stretch].start;
    const Tensor weights = as_stored(weights_of(product));
    const bool inputs_first = product.is<MatMul>() && !product.as<MatMul>()->transposed;
    weights_[layer + ".weight"] = inputs_first ? mapped_transpose(weights) : weights;
    const Tensor bias = vector_among(stretches_[stretch].addends, product.shape()[-1]);
    if (bias.present()) weights_[layer + ".bias"] = bias;
  }

  Stretches stretches_;
  const Settings& config_;
  int64_t head_size_, width_ = config_.count("hidden_size", INT32_MAX);
  std::map<std::string, Tensor> weights_;
};

}  // namespace

std::map<std::string, Tensor> find_decoder_weights(Graph& graph, const Settings& config, int64_t head_size) {
  return WeightFinder(graph, config, head_size).find();
}

}  // namespace hexport
