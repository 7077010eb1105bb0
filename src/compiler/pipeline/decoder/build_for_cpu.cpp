#include "compiler/pipeline/decoder/build_for_cpu.h"

#include <fmt/core.h>

#include "compiler/decoder/activations.h"
#include "compiler/ir/append.h"
#include "compiler/ir/build.h"
#include "compiler/pipeline/decoder/decoder_bundle.h"
#include "compiler/targets/cpu/decoder/lower_block.h"
#include "core/ops/attention.h"
#include "core/ops/store.h"
#include "runtime/generation/cpu_decoder.h"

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
  size_t next = 0;
  const std::vector<Value> values = append_graph(into, block, [&](Graph&, NodeId id, std::vector<Value> inputs) {
    const Node& node = block[id];
    if (node.op.is<Attention>()) {
      inputs[1] = cached("keys", inputs[1]);
      inputs[2] = cached("values", inputs[2]);
    }
    return node.role == Node::Role::kInput ? arguments.at(next++) : into.add_copy(node, inputs);
  });
  return values[block.outputs()[0].node];
}

class CpuDecoderBuilder {
 public:
  CpuDecoderBuilder(const DecoderModel& model, const Excerpts& text, cpu::Precision precision, const Machine& machine)
      : model_(model), precision_(precision), machine_(machine), stages_(model, false, machine) {
    if (precision != cpu::Precision::kF32 && !text.empty()) text_.emplace(model.embedding, text);
  }

  /// The blocks must be lowered in order, and then the head, since the text passes through them meanwhile.
  Graph lower_block(size_t index, const RoomWanted& wanted, AdapterRoom& room) {
    Block plain = stages_.block(index, tokens());
    const std::vector<AdapterSite> sites = wanted.choose(std::move(plain.sites));
    room.sites.insert(room.sites.end(), sites.begin(), sites.end());
    const Graph block = with_room(plain.graph, sites, wanted.rank);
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

void add_cpu_entries(const DecoderModel& model, const Excerpts& text, const RoomWanted& room, BundleContents& contents,
                     const Machine& machine, Reporter& reporter) {
  BundleLanguageModel& compiled = *contents.language_model;
  compiled.room = {room.rank};
  const int64_t context = compiled.limits.context, rows = std::min(kRowsAtOnce, context);
  CpuDecoderBuilder builder(model, text, cpu_precision(contents.precision), machine);
  const size_t stages = model.blocks.size() + 1;
  std::vector<Graph> blocks;
  for (size_t index = 0; index < model.blocks.size(); ++index) {
    reporter.progress("packing the blocks", index, stages, Reporter::Unit::kItems);
    blocks.push_back(builder.lower_block(index, room, compiled.room));
    compiled.cache_bytes += 2 * context * model.blocks[index].key.weights.shape()[0] * sizeof(float);
  }
  auto [head, embedding] = builder.lower_ends(rows);
  reporter.progress("packing the blocks", stages, stages, Reporter::Unit::kItems);

  Graph lookup;
  const Value tokens = lookup.add_input("tokens", {DType::kI32, {1, rows}});
  lookup.set_scope("embed_tokens");
  lookup.add_output("x", embedding.gather(tokens));

  Graph body;
  const Type angles{DType::kF32, {rows, model.rope.head_size}};
  BlockInputs arguments = {body.add_input("x", {DType::kF32, {1, rows, model.width()}}), body.add_input("cos", angles),
                           body.add_input("sin", angles), body.add_input("past", {DType::kI32, {}})};
  for (size_t index = 0; index < blocks.size(); ++index)
    arguments[0] = append_block(blocks[index], index, arguments, context);
  body.add_output("x", arguments[0]);
  contents.entries.push_back({.name = "blocks", .program = body.pruned(), .precision = contents.precision});
  contents.entries.push_back({.name = "head", .program = std::move(head), .precision = contents.precision});
  contents.entries.push_back({.name = "embedding", .program = lookup.pruned(), .precision = contents.precision});
}

std::unique_ptr<Decoder> draft_decoder(const DecoderModel& model, const std::string& precision, int64_t context,
                                       const Machine& machine) {
  BundleContents contents = describe_decoder_bundle(model, "cpu", precision, context);
  Reporter quiet;
  add_cpu_entries(model, {}, {}, contents, machine, quiet);
  OutputFile file(std::filesystem::temp_directory_path() / "draft.hxp");  // It is never committed, so it has no name.
  write_bundle(contents, file);
  return open_cpu_decoder({file.contents(), "the draft of " + model.name}, machine.parallel->workers());
}

}  // namespace hexport
