#include "compiler/export/onnx_values.h"

namespace hexport {

std::string OnnxValues::operator[](NodeId id) {
  if (id == kNoNode) return {};
  const Node& node = graph_[id];
  if (node.role == Node::Role::kConstant && names_[id].empty()) names_[id] = constant(node.stored, node.encoding);
  return names_[id];
}

std::string OnnxValues::rounded(const std::string& name, const Encoding& encoding) {
  if (!encoding) return name;
  if (encoding.scales.empty()) return writer_.cast(writer_.cast(name, encoding.dtype), DType::kF32);
  const OnnxWriter::Names shared = parameters(encoding);
  const std::string codes = writer_.node("QuantizeLinear", {name, shared[0], shared[1]});
  return writer_.node("DequantizeLinear", {codes, shared[0], shared[1]});
}

std::string OnnxValues::constant(const Tensor& stored, const Encoding& encoding) {
  std::string kept = writer_.constant(stored);
  if (!encoding) return kept;
  if (encoding.scales.empty()) return writer_.cast(kept, DType::kF32);
  const OnnxWriter::Names shared = parameters(encoding);
  return writer_.node("DequantizeLinear", {kept, shared[0], shared[1]}, {{"axis", OnnxWriter::integer(0)}});
}

/// The scale and the zero point.
OnnxWriter::Names OnnxValues::parameters(const Encoding& encoding) {
  const Shape shape = encoding.per_channel() ? Shape{std::ssize(encoding.scales)} : Shape{};
  const Tensor zero_points = Tensor::of(shape, std::vector(encoding.scales.size(), encoding.zero_point));
  return {writer_.constant(Tensor::of(shape, encoding.scales)), writer_.constant(zero_points.to(encoding.dtype))};
}

}  // namespace hexport
