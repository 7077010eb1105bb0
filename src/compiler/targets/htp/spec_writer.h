#pragma once

#include "compiler/ir/graph.h"
#include "runtime/qnn/spec.h"

namespace hexport::htp {

/// Adds QNN's tensors and nodes to a spec. Tensors are known by their index.
class SpecWriter {
 public:
  explicit SpecWriter(std::string graph_name) : spec_{std::move(graph_name)} {}

  /// Names what is added from now on. Numbers make the names unique.
  void set_scope(std::string name) { scope_ = std::move(name); }

  /// A tensor with a node's type and encoding, and its elements if it is a constant.
  int tensor_for(const Node& node);

  /// An internal tensor with another's type and encoding.
  int tensor_like(int tensor, const Shape& shape);

  qnn::TensorSpec& operator[](int tensor) { return spec_.tensors[tensor]; }

  qnn::NodeSpec& node(std::string type, std::vector<int> inputs, int output, std::vector<qnn::ParamSpec> params = {});

  /// The same elements in another shape.
  int reshaped(int tensor, const Shape& shape);

  static qnn::ParamSpec param(std::string name, bool value);
  static qnn::ParamSpec param(std::string name, float value);
  static qnn::ParamSpec param(std::string name, int64_t value, qnn::DataType type = qnn::DataType::kUint32);
  qnn::ParamSpec param(std::string name, const Shape& shape, const std::vector<int64_t>& values,
                       qnn::DataType type = qnn::DataType::kUint32);
  qnn::ParamSpec param(std::string name, const Dims& values);

  qnn::GraphSpec finish() && { return std::move(spec_); }

 private:
  int add(qnn::TensorSpec tensor);

  qnn::GraphSpec spec_;
  std::string scope_;
};

}  // namespace hexport::htp
