#include <fmt/core.h>

#include "compiler/decoder/stages.h"
#include "compiler/ir/build.h"
#include "compiler/ir/rewrite.h"
#include "compiler/pipeline/decoder/decoder_data.h"
#include "compiler/pipeline/decoder/lowering.h"
#include "compiler/targets/cpu/decoder/lower_block.h"
#include "core/ops/attention.h"
#include "core/ops/store.h"
#include "runtime/generation/cpu_decoder.h"

namespace hexport {
namespace {

/// Enough that a pass over the weights costs little beside their products, for each of several workers.
constexpr int64_t kRowsAtOnce = 256;

using Ports = std::map<PortRole, Value>;

/// What cpu_decoder.h says that the blocks take.
Ports add_ports(Graph& body, const Model& model, int64_t rows) {
  using enum PortRole;
  Ports ports;
  const auto add = [&](PortRole role, const char* name, const Type& type) {
    ports[role] = as_port(role, body.add_input(name, type));
  };
  const Type table{DType::kF32, {rows, model.rope.head_size}};
  add(kStream, "x", {DType::kF32, {1, rows, model.width()}});
  add(kCos, "cos", table), add(kSin, "sin", table), add(kPast, "past", {DType::kI32, {}});
  if (model.rope.local_theta > 0) add(kLocalCos, "local_cos", table), add(kLocalSin, "local_sin", table);
  return ports;
}

/// Adds a block to the graph of its inputs, with a cache for its keys and values, whose size it adds to `cache_bytes`.
/// Returns the stream after it.
Value append_block(const Graph& block, size_t index, const Ports& ports, int64_t context, uint64_t& cache_bytes) {
  Graph& into = ports.at(PortRole::kStream).graph();
  const auto cached = [&](const char* name, Value rows, Value past) {
    const Value state = into.add_state(fmt::format("{}_{}", name, index), {DType::kF32, rows.shape().with(1, context)});
    cache_bytes += state.type().bytes();
    return add_op(Store{}, {state, rows, past});
  };
  const std::vector<Value> values = append_graph(into, block, [&](Graph&, NodeId id, std::vector<Value> inputs) {
    const Node& node = block[id];
    if (node.op.is<Attention>()) {
      inputs[1] = cached("keys", inputs[1], inputs[4]);
      inputs[2] = cached("values", inputs[2], inputs[4]);
    }
    return node.role == Node::Role::kInput ? ports.at(node.port) : into.add_copy(node, inputs);
  });
  return as_port(PortRole::kStream, values[block.outputs()[0].node]);
}

class CpuDecoderBuilder {
 public:
  CpuDecoderBuilder(const Model& model, const Excerpts& text, cpu::Precision precision, const Machine& machine)
      : model_(model), precision_(precision), machine_(machine) {
    if (precision != cpu::Precision::kF32 && !text.empty()) text_.emplace(model.embedding(), model.rope, text);
  }

  /// The blocks must be lowered in order, and then the head, since the text passes through them meanwhile.
  Graph lower_block(const Graph& source, const RoomWanted& wanted, AdapterRoom& room) {
    const Graph plain = take_stage(source, tokens(), machine_);
    const std::vector<AdapterSite> sites = wanted.choose(sites_of(plain));
    room.sites.insert(room.sites.end(), sites.begin(), sites.end());
    const Graph block = with_room(plain, sites, wanted.rank);
    cpu::BlockLowering lowering(block, precision_, machine_);
    if (text_) text_->advance(block, std::bind_front(&cpu::BlockLowering::calibrate, &lowering));
    return lowering.lower();
  }

  /// The head's graph, and the table that holds the embedding. If the two are tied, the head has that same table.
  std::pair<Graph, cpu::PackedLayer> lower_ends(int64_t rows) const {
    const Graph head = take_stage(model_.stages().back(), tokens(), machine_);
    const NodeId layer = head.outputs()[0].node;
    const Node& norm = head[head[layer].inputs[0]];
    const Tensor gain = head[norm.inputs[1]].tensor();
    cpu::SharedInput normed(head, {layer}, table_precision(), machine_);
    const Dataset streams = text_ ? text_->inputs(head) : Dataset();
    for (size_t i = 0; i < streams.size; ++i) normed.observe(evaluate(norm.op, {streams.load(i)[0], gain}, machine_));
    const cpu::PackedLayer table = normed.pack({&layer, 1});

    Graph program;
    const Value x = as_port(PortRole::kStream, program.add_input("x", {DType::kF32, {1, rows, model_.width()}}));
    const Value mixed = normed.rows(program.add_copy(norm, {x, program.add_constant(gain)}));
    program.set_scope_of(head[layer]);
    program.add_output("logits", table.multiply(mixed));
    return {program.pruned(), has_tied_head(model_) ? table : own_embedding()};
  }

 private:
  int64_t tokens() const { return text_ ? text_->tokens() : kRowsAtOnce; }

  /// Nothing after the head can make up for its errors, so it never has fewer than 8 bits.
  cpu::Precision table_precision() const { return std::min(precision_, cpu::Precision::kInt8); }

  cpu::PackedLayer own_embedding() const {
    const Tensor balance = precision_ == cpu::Precision::kF32 ? Tensor() : cpu::balance_of({model_.embedding()});
    return {model_.embedding(), {}, table_precision(), {balance}, machine_};
  }

  const Model& model_;
  cpu::Precision precision_;
  const Machine& machine_;
  std::optional<Activations> text_;
};

cpu::Precision cpu_precision(const std::string& name) {
  return name == "f32" ? cpu::Precision::kF32 : name == "int4" ? cpu::Precision::kInt4 : cpu::Precision::kInt8;
}

}  // namespace

void add_cpu_entries(const Model& model, const Excerpts& text, const RoomWanted& room, const Path& beside,
                     BundleContents& contents, const Machine& machine, Reporter& reporter) {
  BundleLanguageModel& compiled = *contents.language_model;
  compiled.room = {room.rank};
  const int64_t context = compiled.limits.context, rows = std::min(kRowsAtOnce, context);
  CpuDecoderBuilder builder(model, text, cpu_precision(contents.precision), machine);
  const size_t stages = model.stages().size() - 1;
  std::vector<Graph> blocks;
  for (size_t index = 1; index < stages; ++index) {
    reporter.progress("packing the blocks", index - 1, stages, Reporter::Unit::kItems);
    put_on_disk(blocks.emplace_back(builder.lower_block(model.stages()[index], room, compiled.room)), beside);
  }
  auto [head, embedding] = builder.lower_ends(rows);
  reporter.progress("packing the blocks", stages, stages, Reporter::Unit::kItems);

  Graph lookup;
  const Value tokens = as_port(PortRole::kTokens, lookup.add_input("tokens", {DType::kI32, {1, rows}}));
  lookup.set_scope("embed_tokens");
  lookup.add_output("x", embedding.gather(tokens));

  Graph body;
  Ports ports = add_ports(body, model, rows);
  Value& stream = ports[PortRole::kStream];
  for (size_t index = 0; index < blocks.size(); ++index)
    stream = append_block(blocks[index], index, ports, context, compiled.cache_bytes);
  body.add_output("x", stream);
  contents.entries.push_back({.name = "blocks", .program = body.pruned(), .precision = contents.precision});
  contents.entries.push_back({.name = "head", .program = std::move(head), .precision = contents.precision});
  contents.entries.push_back({.name = "embedding", .program = lookup.pruned(), .precision = contents.precision});
}

std::unique_ptr<Decoder> draft_decoder(const Model& model, const std::string& precision, int64_t context,
                                       const Machine& machine) {
  const Path path = std::filesystem::temp_directory_path() / "draft.hxp";
  BundleContents contents{.precision = precision, .language_model = describe_language_model(model, context)};
  Reporter quiet;
  add_cpu_entries(model, {}, {}, path, contents, machine, quiet);
  OutputFile file(path);  // It is never committed, so it has no name.
  write_bundle(contents, file);
  return open_cpu_decoder({file.contents(), "the draft of " + model.name}, machine.parallel->workers());
}

}  // namespace hexport
