#include "compiler/export/onnx_export.h"

#include "compiler/bundle/bundle_reader.h"
#include "compiler/export/npu_call.h"
#include "compiler/export/onnx_ops.h"
#include "core/ops/by_index.h"
#include "core/ops/call.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

class ModelWriter {
 public:
  ModelWriter(const BundleFile& bundle, const Graph& graph)
      : bundle_(bundle), graph_(graph), npu_calls_(find_npu_calls(bundle, graph)), values_(graph, w_) {}

  void write(OutputFile& file) {
    reserve_names();
    for (NodeId id = 0; id < graph_.size(); ++id) add(id);
    for (const auto& [name, id] : graph_.outputs()) {
      if (!is_input(name, id)) w_.node("", "Identity", {values_[id]}, {name});
      const Type& type = graph_[id].type;
      w_.output(name, graph_[id].op.is<Shorten>() ? Type{type.dtype, Shape::filled(type.rank(), -1)} : type);
    }
    w_.write(bundle_->model()->str(), file);
  }

 private:
  bool is_input(const std::string& name, NodeId id) const {
    return graph_[id].role == Node::Role::kInput && graph_[id].name == name;
  }

  void reserve_names() {
    for (const NodeId id : graph_.inputs()) w_.reserve(graph_[id].name);
    for (const auto& [name, id] : graph_.outputs()) {
      if (!is_input(name, id)) w_.reserve(name);
    }
    for (const auto& [id, call] : npu_calls_) {
      for (const NpuTensor& tensor : call.inputs) w_.reserve(tensor.name);
      for (const NpuTensor& tensor : call.outputs) w_.reserve(tensor.name);
    }
  }

  void add(NodeId id) {
    const Node& node = graph_[id];
    w_.set_scope(node.name);
    if (node.role == Node::Role::kState) fail("{} has no counterpart in ONNX", describe(node));
    if (node.role == Node::Role::kInput) {
      w_.input(node.name, node.type);
      values_.define(id, node.name);
    } else if (npu_calls_.contains(id)) {
      add_context(id, npu_calls_.at(id));
    } else if (node.op.is<Call>()) {
      add_custom(id);
    } else if (const auto part = node.op.as<Part>()) {
      const auto result = results_.find({node.inputs[0], part->offset});
      if (result == results_.end()) fail("{} is damaged: {} is no result of a call", bundle_.name(), describe(node));
      values_.define(id, result->second);
    } else if (node.op) {
      values_.define(id, write_onnx_op(node, values_));
    }
  }

  /// The provider matches the node's inputs and outputs to the binary's tensors by name.
  void add_context(NodeId id, const NpuCall& call) {
    OnnxWriter::Names inputs, outputs;
    for (const auto& [name, value] : call.inputs)
      w_.node("", "Identity", {values_[value]}, {inputs.emplace_back(name)});
    for (const auto& [name, value] : call.outputs) {
      w_.declare(outputs.emplace_back(name), graph_[value].type);
      results_[{id, graph_[value].op.as<Part>()->offset}] = name;
    }
    w_.node("com.microsoft", "EPContext", inputs, outputs,
            {{"embed_mode", OnnxWriter::integer(1)},
             {"main_context", OnnxWriter::integer(1)},
             {"ep_cache_context", OnnxWriter::text(std::string(call.binary.text()))},
             {"ep_sdk_version", OnnxWriter::text(call.graph->sdk_build()->str())},
             {"partition_name", OnnxWriter::text(call.graph->name()->str())},
             {"source", OnnxWriter::text("QNNExecutionProvider")}});
  }

  void add_custom(NodeId id) {
    const Node& node = graph_[id];
    const std::optional<CustomOp> op = bundle_.custom_op(node.op.as<Call>()->callee);
    if (!op || op->inputs.size() != node.inputs.size()) {
      fail("{} is damaged: {} does not fit its callee", bundle_.name(), describe(node));
    }
    OnnxWriter::Names inputs, outputs;
    for (const NodeId input : node.inputs) inputs.push_back(values_[input]);
    const std::vector<size_t> offsets = result_offsets(*op);
    for (size_t index = 0; index < op->outputs.size(); ++index) {
      w_.declare(outputs.emplace_back(w_.fresh_name()), op->outputs[index]);
      results_[{id, offsets[index]}] = outputs.back();
    }
    w_.node(op->domain, op->type, inputs, outputs, op->attributes);
  }

  const BundleFile& bundle_;
  const Graph& graph_;
  std::map<NodeId, NpuCall> npu_calls_;
  OnnxWriter w_;
  OnnxValues values_;
  std::map<std::pair<NodeId, int64_t>, std::string> results_;  // By Call and offset.
};

}  // namespace

void export_onnx_qdq(const BundleFile& bundle, uint32_t entry, OutputFile& file) {
  ModelWriter(bundle, read_quantized_graph(bundle, entry)).write(file);
}

void export_onnx_epcontext(const BundleFile& bundle, uint32_t entry, OutputFile& file) {
  ModelWriter(bundle, read_program(bundle, entry)).write(file);
}

}  // namespace hexport
