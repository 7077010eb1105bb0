#pragma once

#include <map>
#include <optional>
#include <set>

#include "support/common/custom_op.h"
#include "support/common/tensor.h"
#include "support/platform/file.h"

namespace hexport {

/// Builds an ONNX model of opset 21. Values are known by their names.
class OnnxWriter {
 public:
  using Attribute = CustomOp::Attribute;
  using Attributes = std::map<std::string, Attribute>;
  using Names = std::vector<std::string>;

  static Attribute integer(int64_t value) { return {.integers = {value}}; }
  static Attribute integers(const Dims& values) { return {true, {values.begin(), values.end()}}; }
  static Attribute real(float value) { return {.floats = {value}}; }
  static Attribute text(std::string value) { return {.strings = {std::move(value)}}; }

  /// Names what is added from now on. Numbers make the names unique.
  void set_scope(std::string name) { scope_ = std::move(name); }

  /// Keeps a name for a value that must have it, and fails if it is taken. Do so before adding anything.
  void reserve(const std::string& name);
  std::string fresh_name();

  /// From now on, the first axis of inputs and outputs is free, and called "batch".
  void free_batch() { free_batch_ = true; }

  void input(const std::string& name, const Type& type);
  /// An extent of -1 is free.
  void output(const std::string& name, const Type& type);

  /// States a value's type, which ONNX cannot infer for the outputs of other domains' operators.
  void declare(const std::string& name, const Type& type);

  std::string constant(const Tensor& tensor);

  /// A standard operator with one output, whose name this returns.
  std::string node(std::string_view type, const Names& inputs, const Attributes& attributes = {});

  void node(const std::string& domain, std::string_view type, const Names& inputs, const Names& outputs,
            const Attributes& attributes = {});

  std::string cast(const std::string& value, DType dtype);

  void set_metadata(const std::string& key, const std::string& value) { metadata_[key] = value; }

  void write(const std::string& graph_name, OutputFile& file) const;
  std::string bytes(const std::string& graph_name) const { return before_graph(graph_name) + graph_; }

 private:
  std::string before_graph(const std::string& graph_name) const;
  void value_info(uint32_t field, const std::string& name, const Type& type);
  void check_room(size_t bytes) const;

  std::string graph_;  // The fields of a GraphProto, which may come in any order.
  std::set<std::string> domains_;
  std::set<std::string> reserved_;
  std::map<std::string, std::string> metadata_;
  std::string scope_;
  size_t names_ = 0;
  bool free_batch_ = false;
};

/// The name of the graph in a file that is just as an OnnxWriter left it. None for any other file, even one of ours
/// that a tool has saved again.
std::optional<std::string> own_graph_name(const Bytes& file);

}  // namespace hexport
