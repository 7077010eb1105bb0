#include "compiler/export/npu_call.h"

#include "core/ops/call.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

std::vector<NpuTensor> name_tensors(const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>& names,
                                    const std::vector<NodeId>& values, const BundleFile& bundle) {
  if (names.size() != values.size()) fail("{} is damaged: it does not account for the NPU's tensors", bundle.name());
  std::vector<NpuTensor> tensors;
  for (uint32_t index = 0; index < names.size(); ++index) tensors.push_back({names.Get(index)->str(), values[index]});
  return tensors;
}

}  // namespace

std::map<NodeId, NpuCall> find_npu_calls(const BundleFile& bundle, const Graph& program) {
  std::map<NodeId, std::vector<NodeId>> parts;
  for (NodeId id = 0; id < program.size(); ++id) {
    if (program[id].op.is<Part>()) parts[program[id].inputs[0]].push_back(id);
  }
  std::map<NodeId, NpuCall> calls;
  for (NodeId id = 0; id < program.size(); ++id) {
    const auto call = program[id].op.as<Call>();
    const stored::NpuGraph* graph = call ? bundle.callee(call->callee).npu() : nullptr;
    if (graph == nullptr) continue;
    std::ranges::sort(parts[id], {}, [&](NodeId part) { return program[part].op.as<Part>()->offset; });
    calls[id] = {graph, bundle.section(graph->section()), name_tensors(*graph->inputs(), program[id].inputs, bundle),
                 name_tensors(*graph->outputs(), parts[id], bundle)};
  }
  return calls;
}

}  // namespace hexport
