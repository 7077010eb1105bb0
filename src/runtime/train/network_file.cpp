#include "runtime/train/network_file.h"

#include <fmt/core.h>

#include "support/onnx/metadata.h"
#include "support/onnx/writer.h"
#include "support/platform/own_files.h"

namespace hexport {

void refuse_to_replace_with_network(const Path& path) {
  refuse_to_replace(path, "a network from `fit`", [](const Bytes& old) { return own_graph_name(old) == kFittedGraph; });
}

namespace train {

std::string to_onnx(const ExplicitScaling& scaling, const Layers& layers, const Shape& example,
                    const FitOptions& options) {
  OnnxWriter model;
  for (const auto& [key, value] : options.metadata) model.set_metadata(key, value);
  for (size_t index = 0; index < options.labels.size(); ++index)
    model.set_metadata(metadata::label_key(index), options.labels[index]);

  std::string value = "input";
  model.free_batch();
  model.input(value, {DType::kF32, Shape{1} + example});
  model.set_scope("flatten");
  if (example.rank() > 1) value = model.node("Flatten", {value});
  if (!scaling.means.empty()) {
    model.set_scope("scaling");
    value = model.node("Sub", {value, model.constant(Tensor::of({example.count()}, scaling.means))});
    value = model.node("Mul", {value, model.constant(Tensor::of({example.count()}, scaling.factors))});
  }
  for (size_t index = 0; index < layers.size(); ++index) {
    const auto& [inputs, outputs, weights, bias] = layers[index];
    if (index > 0) value = model.node("Relu", {value});
    model.set_scope(fmt::format("dense_{}", index));
    const OnnxWriter::Names operands{value, model.constant(Tensor::of({outputs, inputs}, weights)),
                                     model.constant(Tensor::of({outputs}, bias))};
    value = index + 1 < layers.size() ? model.fresh_name() : "logits";
    model.node("", "Gemm", operands, {value}, {{"transB", OnnxWriter::integer(1)}});
  }
  model.output(value, {DType::kF32, {1, layers.back().outputs}});
  return model.bytes(kFittedGraph);
}

}  // namespace train
}  // namespace hexport
