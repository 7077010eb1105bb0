#include "models/import/onnx/model.h"

#include <unordered_set>

#include "models/import/onnx/order.h"
#include "models/import/onnx/wire.h"
#include "support/common/failure.h"

// The fields' numbers are those of onnx.proto.

namespace hexport::onnx {
namespace {

GraphProto read_graph(std::string_view message, int depth);

std::optional<int64_t> find_integer(std::string_view message, uint32_t number) {
  Reader reader = reader_of(message);
  return reader.next(number, protozero::pbf_wire_type::varint) ? std::optional(reader.get_int64()) : std::nullopt;
}

std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

/// Takes the version from an OperatorSetIdProto, if it is that of ONNX's own domain.
void read_opset(std::string_view message, int64_t& opset) {
  if (plain_domain(find_field(message, 1).value_or("")).empty()) opset = find_integer(message, 2).value_or(0);
}

std::vector<Dimension> read_dimensions(std::string_view message) {
  std::vector<Dimension> shape;
  for (Reader reader = reader_of(message); reader.next(1, protozero::pbf_wire_type::length_delimited);) {
    const std::string_view dimension = read_bytes(reader);
    // Some converters write a free dimension as -1, or call every one "?".
    const int64_t extent = find_integer(dimension, 1).value_or(-1);
    const std::string_view symbol = find_field(dimension, 2).value_or("");
    shape.push_back({extent < 0 ? std::nullopt : std::optional(extent), symbol == "?" ? "" : symbol});
  }
  return shape;
}

ValueInfo read_value_info(std::string_view message) {
  const std::string_view tensor_type = find_field(find_field(message, 2).value_or(""), 1).value_or("");
  ValueInfo info{find_field(message, 1).value_or(""), find_integer(tensor_type, 1).value_or(0)};
  if (const auto shape = find_field(tensor_type, 2)) info.shape = read_dimensions(*shape);
  return info;
}

TensorProto read_tensor_header(std::string_view message) {
  TensorProto tensor{.message = message};
  for (Reader reader = reader_of(message); reader.next();) {
    switch (reader.tag_and_type()) {
      case varint_field(1): tensor.dims.push_back(reader.get_int64()); break;
      case bytes_field(1): append_packed(tensor.dims, reader.get_packed_int64()); break;
      case varint_field(2): tensor.element_type = reader.get_int64(); break;
      case bytes_field(8): tensor.name = read_bytes(reader); break;
      default: reader.skip();
    }
  }
  return tensor;
}

Attribute read_attribute(std::string_view message, int depth) {
  enum Kind : uint8_t { kFloat = 1, kInteger, kString, kFirstList = 6, kLastList = 10 };
  Attribute attribute;
  int64_t kind = 0;
  for (Reader reader = reader_of(message); reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes_field(1): attribute.name = read_bytes(reader); break;
      case float_field(2):
      case float_field(7): attribute.floats.push_back(reader.get_float()); break;
      case bytes_field(7): append_packed(attribute.floats, reader.get_packed_float()); break;
      case varint_field(3):
      case varint_field(8): attribute.integers.push_back(reader.get_int64()); break;
      case bytes_field(8): append_packed(attribute.integers, reader.get_packed_int64()); break;
      case bytes_field(4):
      case bytes_field(9): attribute.strings.push_back(read_bytes(reader)); break;
      case bytes_field(5): attribute.tensor = read_tensor_header(read_bytes(reader)); break;
      case bytes_field(6):
        attribute.graph = std::make_shared<GraphProto>(read_graph(read_bytes(reader), depth + 1));
        break;
      case varint_field(20): kind = reader.get_int64(); break;
      case bytes_field(21): attribute.reference = read_bytes(reader); break;
      default: reader.skip();
    }
  }
  // A proto3 writer leaves out a value that is zero.
  if (kind == kFloat) attribute.floats.resize(1);
  if (kind == kInteger) attribute.integers.resize(1);
  if (kind == kString) attribute.strings.resize(1);
  attribute.is_list = kind >= kFirstList && kind <= kLastList;
  return attribute;
}

NodeProto read_node(std::string_view message, int depth) {
  NodeProto node;
  for (Reader reader = reader_of(message); reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes_field(1): node.inputs.push_back(read_bytes(reader)); break;
      case bytes_field(2): node.outputs.push_back(read_bytes(reader)); break;
      case bytes_field(3): node.name = read_bytes(reader); break;
      case bytes_field(4): node.type = read_bytes(reader); break;
      case bytes_field(5): node.attributes.push_back(read_attribute(read_bytes(reader), depth)); break;
      case bytes_field(7): node.domain = plain_domain(read_bytes(reader)); break;
      case bytes_field(8): node.overload = read_bytes(reader); break;
      default: reader.skip();
    }
  }
  if (node.type.empty()) fail("the node '{}' has no operator", node.label());
  return node;
}

/// A node takes twenty times its bytes once it is read, so they are counted first.
void check_node_count(std::string_view graph) {
  size_t names = 0;
  for (Reader reader = reader_of(graph); reader.next(1, protozero::pbf_wire_type::length_delimited);) {
    for (Reader node = reader_of(read_bytes(reader)); node.next(); node.skip()) names += node.tag() != 3;  // Its name.
    if (names > kMaxNames) fail("its nodes and their connections exceed the limit of {}", kMaxNames);
  }
}

GraphProto read_graph(std::string_view message, int depth) {
  if (depth > kMaxNesting) fail("its subgraphs are nested deeper than the limit of {}", kMaxNesting);
  check_node_count(message);
  GraphProto graph;
  for (Reader reader = reader_of(message); reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes_field(1): graph.nodes.push_back(read_node(read_bytes(reader), depth)); break;
      case bytes_field(5): graph.initializers.push_back(read_tensor_header(read_bytes(reader))); break;
      case bytes_field(11): graph.inputs.push_back(read_value_info(read_bytes(reader))); break;
      case bytes_field(12): graph.outputs.push_back(read_value_info(read_bytes(reader))); break;
      case bytes_field(13): graph.value_info.push_back(read_value_info(read_bytes(reader))); break;
      case bytes_field(15): fail("it has sparse initializers\n  export it with dense weights");
      default: reader.skip();
    }
  }
  std::unordered_set<std::string_view> initialized;
  for (const TensorProto& tensor : graph.initializers) initialized.insert(tensor.name);
  std::erase_if(graph.inputs, [&](const ValueInfo& input) { return initialized.contains(input.name); });
  order_nodes(graph);
  return graph;
}

std::pair<FunctionName, FunctionProto> read_function(std::string_view message) {
  FunctionName name;
  FunctionProto function;
  for (Reader reader = reader_of(message); reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes_field(1): name.type = read_bytes(reader); break;
      case bytes_field(4): function.body.inputs.push_back({read_bytes(reader)}); break;
      case bytes_field(5): function.body.outputs.push_back({read_bytes(reader)}); break;
      case bytes_field(7): function.body.nodes.push_back(read_node(read_bytes(reader), 0)); break;
      case bytes_field(9): read_opset(read_bytes(reader), function.opset); break;
      case bytes_field(10): name.domain = plain_domain(read_bytes(reader)); break;
      case bytes_field(11): function.defaults.push_back(read_attribute(read_bytes(reader), 0)); break;
      case bytes_field(12): function.body.value_info.push_back(read_value_info(read_bytes(reader))); break;
      case bytes_field(13): name.overload = read_bytes(reader); break;
      default: reader.skip();
    }
  }
  order_nodes(function.body);
  return {name, std::move(function)};
}

void read_contents(Model& model) {
  for (Reader reader = reader_of(model.file.text()); reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes_field(2): model.producer.insert(0, read_bytes(reader)); break;
      case bytes_field(3): model.producer += fmt::format(" {}", read_bytes(reader)); break;
      case bytes_field(7): model.graph = read_graph(read_bytes(reader), 0); break;
      case bytes_field(8): read_opset(read_bytes(reader), model.opset); break;
      case bytes_field(14): model.metadata.emplace(read_entry(read_bytes(reader))); break;
      case bytes_field(25): model.functions.insert(read_function(read_bytes(reader))); break;
      default: reader.skip();
    }
  }
  if (model.graph.outputs.empty()) fail("it holds no graph with outputs");
  if (!model.graph.captures.empty()) fail("it reads '{}', which nothing defines", model.graph.captures[0]);
}

}  // namespace

Model read_model(const Path& path) {
  Model model{path, map_file(path)};
  if (model.file.text().starts_with("version https://git-lfs"))
    fail("{} is a Git LFS pointer, not the model\n  fetch the model with `git lfs pull`", path.string());
  try {
    read_contents(model);
  } catch (const protozero::exception&) {
    fail(
        "{} is not an ONNX model, or is cut short or damaged\n  export or download it again; for a checkpoint, give "
        "the folder that holds config.json",
        path.string());
  } catch (const Failure& failure) {
    fail("{} is not a usable ONNX model: {}", path.string(), failure.what());
  }
  return model;
}

}  // namespace hexport::onnx
