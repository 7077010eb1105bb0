#include "models/import/onnx/summary.h"

#include "models/import/onnx/tensors.h"

namespace hexport {
namespace {

OnnxSummary::Port port_of(const onnx::ValueInfo& value) {
  OnnxSummary::Port port{std::string(value.name), onnx::element_name(value.element_type)};
  if (!value.shape) return port;
  port.shape.emplace();
  for (const auto& [extent, symbol] : *value.shape) port.shape->push_back({extent, std::string(symbol)});
  return port;
}

void count_tensor(const onnx::TensorProto& tensor, OnnxSummary& summary) {
  summary.weight_bytes += onnx::stored_bytes(tensor);
  if (const std::string_view file = onnx::external_file(tensor); !file.empty()) summary.external_files.emplace(file);
}

void count_contents(const onnx::GraphProto& graph, OnnxSummary& summary) {
  for (const onnx::TensorProto& tensor : graph.initializers) count_tensor(tensor, summary);
  for (const onnx::NodeProto& node : graph.nodes) {
    ++summary.operators[node.full_type()];
    for (const onnx::Attribute& attribute : node.attributes) {
      if (attribute.tensor) count_tensor(*attribute.tensor, summary);
      if (attribute.graph) count_contents(*attribute.graph, summary);
    }
  }
}

}  // namespace

OnnxSummary describe_onnx(const Path& path) {
  const onnx::Model model = onnx::read_model(path);
  OnnxSummary summary{.opset = model.opset, .producer = model.producer, .metadata = model.metadata};
  std::ranges::transform(model.graph.inputs, std::back_inserter(summary.inputs), port_of);
  std::ranges::transform(model.graph.outputs, std::back_inserter(summary.outputs), port_of);
  count_contents(model.graph, summary);
  for (const auto& [name, function] : model.functions) count_contents(function.body, summary);
  return summary;
}

}  // namespace hexport
