#include "compiler/export/context_export.h"

#include "compiler/bundle/bundle_reader.h"
#include "compiler/export/npu_call.h"
#include "core/ops/call.h"
#include "core/ops/cast.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {
namespace {

/// The ops of one input each that lead to a value, and where they start.
struct Chain {
  NodeId start = kNoNode;
  std::vector<std::string> steps;
  Encoding encoding;  // Of the codes that they make or take.
};

Chain chain_to(const Graph& program, NodeId end) {
  Chain chain{end};
  for (; program[chain.start].inputs.size() == 1; chain.start = program[chain.start].inputs[0]) {
    const Node& node = program[chain.start];
    if (node.op.is<Part>()) break;
    chain.steps.push_back(to_string(node.op) + " to " + to_string(node.type));
    if (const auto op = node.op.as<Quantize>()) chain.encoding = {op->dtype, {op->scale}, int32_t(op->zero_point)};
    if (const auto op = node.op.as<Dequantize>()) {
      chain.encoding = {program[node.inputs[0]].type.dtype, {op->scale}, int32_t(op->zero_point)};
    }
  }
  std::ranges::reverse(chain.steps);
  return chain;
}

void describe_inputs(const Graph& program, const NpuCall& call, ContextInterface& interface) {
  for (const auto& [name, value] : call.inputs) {
    const Chain chain = chain_to(program, value);
    ContextTensor& tensor = interface.inputs.emplace_back(ContextTensor{name, program[value].type, chain.encoding});
    const bool from_input = program[chain.start].role == Node::Role::kInput;
    if (from_input) tensor.routes.push_back({program[chain.start].name, chain.steps});
    interface.complete &= from_input;
  }
}

void describe_outputs(const Graph& program, const NpuCall& call, ContextInterface& interface) {
  std::map<NodeId, ContextTensor*> by_value;
  interface.outputs.reserve(call.outputs.size());
  for (const auto& [name, value] : call.outputs) {
    by_value[value] = &interface.outputs.emplace_back(ContextTensor{name, program[value].type});
  }
  for (NodeId id = 0; id < program.size(); ++id) {
    if (!program[id].op.is<Dequantize>()) continue;
    const Chain chain = chain_to(program, id);
    if (by_value.contains(chain.start)) by_value[chain.start]->encoding = chain.encoding;
  }
  for (const GraphOutput& output : program.outputs()) {
    const Chain chain = chain_to(program, output.node);
    if (by_value.contains(chain.start)) by_value[chain.start]->routes.push_back({output.name, chain.steps});
    interface.complete &= by_value.contains(chain.start);
  }
}

}  // namespace

ContextInterface export_context(const BundleFile& bundle, uint32_t entry, OutputFile& file) {
  const Graph program = read_program(bundle, entry);
  const std::map<NodeId, NpuCall> calls = find_npu_calls(bundle, program);
  if (calls.size() != 1) {
    fail("{} has {}, with work for the CPU between them\n  --as onnx-epcontext keeps it all in one file", bundle.name(),
         counted(calls.size(), "NPU graph"));
  }
  const NpuCall& call = calls.begin()->second;
  file.write(call.binary.span());
  ContextInterface interface{call.graph->name()->str()};
  describe_inputs(program, call, interface);
  describe_outputs(program, call, interface);
  return interface;
}

}  // namespace hexport
