#pragma once

// What the importer needs of onnx.proto. Names and tensors are views of the mapped file.

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/platform/file.h"

namespace hexport::onnx {

/// Of subgraphs and function calls. Exporters nest a call for each level of modules, which is about ten.
inline constexpr int kMaxNesting = 64;

/// Nodes with their inputs and outputs, once functions and loops are expanded. A large language model has 50,000.
inline constexpr size_t kMaxNames = 2'000'000;

using Names = std::vector<std::string_view>;

struct Dimension {
  std::optional<int64_t> extent;
  std::string_view symbol;
};

struct ValueInfo {
  std::string_view name;
  int64_t element_type = 0;  ///< 0 if it is no tensor.
  std::optional<std::vector<Dimension>> shape;
};

struct TensorProto {
  std::string_view name;
  int64_t element_type = 0;
  std::vector<int64_t> dims;
  std::string_view message;  ///< The elements are read from it when a node needs them.
};

struct GraphProto;

struct Attribute {
  std::string_view name;
  std::string_view reference;  ///< In a function: the caller's attribute that this one stands for.
  bool is_list = false;
  std::vector<int64_t> integers;
  std::vector<float> floats;
  Names strings;
  std::optional<TensorProto> tensor;
  std::shared_ptr<const GraphProto> graph;
};

struct NodeProto {
  std::string_view name;
  std::string_view type;
  std::string_view domain;  ///< Empty for ONNX's own.
  std::string_view overload;
  Names inputs;  ///< An empty name is an optional input that is absent.
  Names outputs;
  std::vector<Attribute> attributes;

  /// "Conv", "com.microsoft.Gelu".
  std::string full_type() const { return (domain.empty() ? "" : std::string(domain) + ".") + std::string(type); }

  /// Its name, or else that of the first output that it has.
  std::string_view label() const {
    const auto output = std::ranges::find_if_not(outputs, &std::string_view::empty);
    return name.empty() && output != outputs.end() ? *output : name;
  }
};

struct GraphProto {
  std::vector<NodeProto> nodes;  ///< In an order in which they can run.
  std::vector<TensorProto> initializers;
  std::vector<ValueInfo> inputs;  ///< Without those that have an initializer.
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> value_info;
  Names captures;  ///< What it reads from the graphs around it.
};

struct FunctionProto {
  GraphProto body;
  std::vector<Attribute> defaults;
  int64_t opset = 0;
};

struct FunctionName {
  std::string_view domain, type, overload;

  auto operator<=>(const FunctionName&) const = default;
};

struct Model {
  Path path;
  Bytes file;
  int64_t opset = 0;  ///< Of ONNX's own domain; 0 if the model does not use it.
  std::string producer;
  std::map<std::string, std::string> metadata;
  GraphProto graph;
  std::map<FunctionName, FunctionProto> functions;
};

Model read_model(const Path& path);

}  // namespace hexport::onnx
