#include "compiler/decoder/build_for_cpu.h"

#include <fmt/core.h>

#include "graph/build.h"
#include "graph/outputs.h"
#include "ops/attention.h"
#include "ops/gather.h"
#include "ops/store.h"
#include "targets/cpu/lower.h"

namespace hexport {
namespace {

constexpr int64_t kRowsAtOnce = 128;

Value append_block(const Graph& block, size_t index, const std::vector<Value>& arguments, int64_t context) {
  Graph& into = arguments[0].graph();
  std::vector<Value> values;
  for (NodeId id = 0; id < block.size(); ++id) {
    const Node& node = block[id];
    std::vector<Value> inputs;
    for (const NodeId input : node.inputs) inputs.push_back(input == kNoNode ? Value() : values[input]);
    for (size_t cached = 1; cached <= 2 && node.op.is<Attention>(); ++cached) {
      const Value state = into.add_state(fmt::format("{}_{}", cached == 1 ? "keys" : "values", index),
                                         {DType::kF32, inputs[cached].shape().with(1, context)});
      inputs[cached] = add_op(Store{}, {state, inputs[cached], inputs[4]});
    }
    values.push_back(node.role == Node::Role::kInput ? arguments[id] : into.add_copy(node, inputs));
  }
  return values[block.outputs()[0].node];
}

}  // namespace

void add_cpu_entries(const DecoderModel& model, const Excerpts& /*text*/, BundleContents& contents,
                     const Machine& machine, Reporter& /*reporter*/) {
  const int64_t context = contents.language_model->context, rows = std::min(kRowsAtOnce, context);
  const cpu::Precision precision = contents.precision == "f32" ? cpu::Precision::kF32 : cpu::Precision::kInt8;
  const Stages stages(model, false, machine);
  Graph body;
  const Value tokens = body.add_input("tokens", {DType::kI32, {1, rows}});
  const Type table{DType::kF32, {rows, model.rope.head_size}};
  std::vector<Value> arguments = {
      {}, body.add_input("cos", table), body.add_input("sin", table), body.add_input("past", {DType::kI32, {}})};
  arguments[0] = add_op(Gather{}, {body.add_constant(stages.embedding()), tokens});
  for (size_t index = 0; index < model.blocks.size(); ++index) {
    arguments[0] = append_block(cpu::lower(stages.block(index, rows), precision), index, arguments, context);
    contents.language_model->cache_bytes += 2 * context * model.blocks[index].key.weights.shape()[0] * sizeof(float);
  }
  body.add_output("x", arguments[0]);
  contents.entries.push_back({.name = "blocks", .program = body.pruned(), .precision = contents.precision});
  contents.entries.push_back(
      {.name = "head", .program = cpu::lower(stages.head(rows), precision), .precision = contents.precision});
}

}  // namespace hexport
