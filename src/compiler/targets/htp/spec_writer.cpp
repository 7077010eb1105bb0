#include "compiler/targets/htp/spec_writer.h"

#include <fmt/core.h>

#include "compiler/targets/htp/partition.h"

namespace hexport::htp {

using qnn::DataType;
using qnn::ParamSpec;
using qnn::TensorRole;

int SpecWriter::add(qnn::TensorSpec tensor) {
  tensor.name = fmt::format("t{}", spec_.tensors.size());
  if (tensor.shape.rank() == 0) tensor.shape = {1};
  spec_.tensors.push_back(std::move(tensor));
  return static_cast<int>(spec_.tensors.size()) - 1;
}

int SpecWriter::tensor_for(const Node& node) {
  const bool constant = node.role == Node::Role::kConstant;
  return add({.role = constant ? TensorRole::kConstant : TensorRole::kInternal,
              .data_type = qnn::data_type_of(stored_dtype(node), !node.encoding.scales.empty()),
              .shape = node.type.shape,
              .scales = node.encoding.scales,
              .zero_point = node.encoding.zero_point,
              .data = constant ? node.stored.to(stored_dtype(node)).bytes() : Bytes()});
}

int SpecWriter::tensor_like(int tensor, const Shape& shape) {
  const qnn::TensorSpec& like = spec_.tensors[tensor];
  return add({.data_type = like.data_type, .shape = shape, .scales = like.scales, .zero_point = like.zero_point});
}

qnn::NodeSpec& SpecWriter::node(std::string type, std::vector<int> inputs, int output, std::vector<ParamSpec> params) {
  spec_.nodes.push_back({fmt::format("{}#{}", scope_, spec_.nodes.size()),
                         std::move(type),
                         std::move(params),
                         std::move(inputs),
                         {output}});
  return spec_.nodes.back();
}

int SpecWriter::reshaped(int tensor, const Shape& shape) {
  if (spec_.tensors[tensor].shape == shape) return tensor;
  const int result = tensor_like(tensor, shape);
  node("Reshape", {tensor}, result);
  return result;
}

ParamSpec SpecWriter::param(std::string name, bool value) { return {std::move(name), {DataType::kBool, value}}; }

ParamSpec SpecWriter::param(std::string name, float value) {
  return {std::move(name), {DataType::kFloat32, std::bit_cast<uint32_t>(value)}};
}

ParamSpec SpecWriter::param(std::string name, int64_t value, DataType type) {
  return {std::move(name), {type, static_cast<uint32_t>(value)}};
}

ParamSpec SpecWriter::param(std::string name, const Shape& shape, const std::vector<int64_t>& values, DataType type) {
  const Bytes data = Tensor::of(shape, values).to(DType::kI32).bytes();
  return {.name = std::move(name),
          .tensor = add({.role = TensorRole::kConstant, .data_type = type, .shape = shape, .data = data})};
}

ParamSpec SpecWriter::param(std::string name, const Dims& values) {
  return param(std::move(name), {values.rank()}, {values.begin(), values.end()});
}

}  // namespace hexport::htp
