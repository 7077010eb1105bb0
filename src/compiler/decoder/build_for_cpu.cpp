#include "compiler/decoder/build_for_cpu.h"

#include <fmt/core.h>

#include <cmath>
#include <random>

#include "decoder/activations.h"
#include "graph/build.h"
#include "ops/attention.h"
#include "ops/store.h"
#include "targets/cpu/decoder/lower_block.h"

namespace hexport {
namespace {

/// Enough that a pass over the weights costs little beside their products, for each of several workers.
constexpr int64_t kRowsAtOnce = 256;

/// The stream, RoPE's cosines and sines, and the length of the cache: a block's inputs, in order.
using BlockInputs = std::array<Value, 4>;

/// Adds a block to the graph of its inputs, with a cache for its keys and values. Returns the stream after it.
Value append_block(const Graph& block, size_t index, const BlockInputs& arguments, int64_t context) {
  const auto& [stream, cos, sin, past] = arguments;
  Graph& into = stream.graph();
  const auto cached = [&, length = past](const char* name, Value rows) {
    const Value state = into.add_state(fmt::format("{}_{}", name, index), {DType::kF32, rows.shape().with(1, context)});
    return add_op(Store{}, {state, rows, length});
  };
  std::vector<Value> values;
  for (size_t next = 0; std::ssize(values) < block.size();) {
    const Node& node = block[static_cast<NodeId>(values.size())];
    std::vector<Value> inputs;
    for (const NodeId input : node.inputs) inputs.push_back(input == kNoNode ? Value() : values[input]);
    if (node.op.is<Attention>()) {
      inputs[1] = cached("keys", inputs[1]);
      inputs[2] = cached("values", inputs[2]);
    }
    values.push_back(node.role == Node::Role::kInput ? arguments.at(next++) : into.add_copy(node, inputs));
  }
  return values[block.outputs()[0].node];
}

/// Stands in for text. Much of what a layer reads is common to all tokens or lies in a few directions, and any tokens
/// show those. A tokenizer numbers them from the commonest, so Zipf's law gives each about its usual share.
Excerpts babble(int64_t vocabulary) {
  constexpr size_t kExcerpts = 4;     // About as many tokens as a layer has inputs.
  constexpr double kCommonest = 100;  // The first tokens are single bytes, in no such order, and get like shares.
  std::minstd_rand random(1);
  Excerpts excerpts(kExcerpts, std::vector<Token>(kExcerptLength));
  for (std::vector<Token>& excerpt : excerpts) {
    for (Token& token : excerpt) {
      const double share = static_cast<double>(random()) / std::minstd_rand::modulus;
      token = static_cast<Token>(kCommonest * (std::pow(vocabulary / kCommonest + 1, share) - 1));
    }
  }
  return excerpts;
}

class CpuDecoderBuilder {
 public:
  CpuDecoderBuilder(const DecoderModel& model, const Excerpts& text, cpu::Precision precision, const Machine& machine)
      : model_(model), precision_(precision), machine_(machine), stages_(model, false, machine) {
    if (precision != cpu::Precision::kF32)
      text_.emplace(model.embedding, text.empty() ? babble(model.vocabulary()) : text);
  }

  /// The blocks must be lowered in order, and then the head, since the text passes through them meanwhile.
  Graph lower_block(size_t index) {
    const Graph block = stages_.block(index, tokens());
    cpu::BlockLowering lowering(block, precision_, machine_);
    if (text_) {
      text_->advance(text_->inputs(stream_shape(), opening_positions(model_.rope, tokens())),
                     [&](const std::vector<Tensor>& inputs) { return lowering.calibrate(inputs); });
    }
    return lowering.lower();
  }

  /// The head's graph, and the table that holds the embedding. If the two are tied, the head has that same table.
  std::pair<Graph, cpu::PackedLayer> lower_ends(int64_t rows) const {
    const Graph head = stages_.head(tokens());
    const NodeId layer = head.outputs()[0].node;
    const Node& norm = head[head[layer].inputs[0]];
    const Tensor gain = head[norm.inputs[1]].tensor();
    cpu::SharedInput normed(head, {layer}, table_precision(), machine_);
    const Dataset streams = text_ ? text_->inputs(stream_shape()) : Dataset();
    for (size_t i = 0; i < streams.size; ++i) normed.observe(evaluate(norm.op, {streams.load(i)[0], gain}, machine_));
    const cpu::PackedLayer table = normed.pack({&layer, 1});

    Graph program;
    const Value x = program.add_input("x", {DType::kF32, stream_shape().with(1, rows)});
    program.add_output("logits", table.multiply(normed.rows(program.add_copy(norm, {x, program.add_constant(gain)}))));
    return {program.pruned(), model_.head.present() ? own_embedding() : table};
  }

 private:
  int64_t tokens() const { return text_ ? text_->tokens() : kRowsAtOnce; }
  Shape stream_shape() const { return {1, tokens(), model_.width()}; }

  /// Nothing after the head can make up for its errors, so it never has fewer than 8 bits.
  cpu::Precision table_precision() const { return std::min(precision_, cpu::Precision::kInt8); }

  cpu::PackedLayer own_embedding() const {
    const Tensor balance = precision_ == cpu::Precision::kF32 ? Tensor() : cpu::balance_of({model_.embedding});
    return {model_.embedding, {}, table_precision(), {balance}, machine_};
  }

  const DecoderModel& model_;
  cpu::Precision precision_;
  const Machine& machine_;
  Stages stages_;
  std::optional<Activations> text_;
};

cpu::Precision cpu_precision(const std::string& name) {
  return name == "f32" ? cpu::Precision::kF32 : name == "int4" ? cpu::Precision::kInt4 : cpu::Precision::kInt8;
}

}  // namespace

void add_cpu_entries(const DecoderModel& model, const Excerpts& text, BundleContents& contents, const Machine& machine,
                     Reporter& reporter) {
  const int64_t context = contents.language_model->context, rows = std::min(kRowsAtOnce, context);
  CpuDecoderBuilder builder(model, text, cpu_precision(contents.precision), machine);
  const size_t stages = model.blocks.size() + 1;
  std::vector<Graph> blocks;
  for (size_t index = 0; index < model.blocks.size(); ++index) {
    reporter.progress("packing the blocks", index, stages, Reporter::Unit::kItems);
    blocks.push_back(builder.lower_block(index));
    contents.language_model->cache_bytes += 2 * context * model.blocks[index].key.weights.shape()[0] * sizeof(float);
  }
  auto [head, embedding] = builder.lower_ends(rows);
  reporter.progress("packing the blocks", stages, stages, Reporter::Unit::kItems);

  Graph body;
  const Value tokens = body.add_input("tokens", {DType::kI32, {1, rows}});
  const Type angles{DType::kF32, {rows, model.rope.head_size}};
  BlockInputs arguments = {Value(), body.add_input("cos", angles), body.add_input("sin", angles),
                           body.add_input("past", {DType::kI32, {}})};
  body.set_scope("embed_tokens");
  arguments[0] = embedding.gather(tokens);
  for (size_t index = 0; index < blocks.size(); ++index)
    arguments[0] = append_block(blocks[index], index, arguments, context);
  body.add_output("x", arguments[0]);
  contents.entries.push_back({.name = "blocks", .program = body.pruned(), .precision = contents.precision});
  contents.entries.push_back({.name = "head", .program = std::move(head), .precision = contents.precision});
}

}  // namespace hexport
