#include "support/onnx/writer.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "support/common/failure.h"

namespace hexport {
namespace {

using protozero::pbf_writer;

constexpr int64_t kOpset = 21;      // The first whose QuantizeLinear has 16-bit codes.
constexpr int64_t kIrVersion = 10;  // The one that came with it.

constexpr const char* kOwnProducer = "hexport";

/// Protocol buffers end at 2 GiB. The rest is room for what surrounds the tensors.
constexpr size_t kMaxOnnxBytes = INT32_MAX - (16 << 20);

// The numbers of onnx.proto's fields, by message.
// clang-format off
namespace model_proto { constexpr uint32_t kIr = 1, kProducer = 2, kProducerVersion = 3, kGraph = 7, kOpsets = 8, kMetadata = 14; }
namespace entry_proto { constexpr uint32_t kKey = 1, kValue = 2; }
namespace opset_proto { constexpr uint32_t kDomain = 1, kVersion = 2; }
namespace graph_proto { constexpr uint32_t kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12, kValue = 13; }
namespace node_proto { constexpr uint32_t kInput = 1, kOutput = 2, kName = 3, kType = 4, kAttribute = 5, kDomain = 7; }
namespace attribute_proto { constexpr uint32_t kName = 1, kFloat = 2, kInteger = 3, kString = 4, kType = 20; }
namespace tensor_proto { constexpr uint32_t kDims = 1, kElementType = 2, kName = 8, kRawData = 9; }
namespace value_proto { constexpr uint32_t kName = 1, kType = 2, kTensor = 1, kElementType = 1, kShape = 2, kDim = 1, kExtent = 1, kSymbol = 2; }
// clang-format on

int32_t onnx_element_type(DType dtype) {
  constexpr int32_t kByDType[] = {0, 1, 10, 16, 11, 3, 2, 5, 4, 6, 7, 9};
  static_assert(std::size(kByDType) == static_cast<size_t>(DType::kCount));
  return kByDType[static_cast<size_t>(dtype)];
}

void write_attribute(pbf_writer out, const std::string& name, const OnnxWriter::Attribute& value) {
  using namespace attribute_proto;
  // A list's field lies this far beyond the single value's, and each type's number is one below its field's.
  const uint32_t list = value.is_list ? 5 : 0;
  const uint32_t field = list + (!value.floats.empty() ? kFloat : !value.strings.empty() ? kString : kInteger);
  out.add_string(kName, name);
  for (const float item : value.floats) out.add_float(field, item);
  for (const int64_t item : value.integers) out.add_int64(field, item);
  for (const std::string& item : value.strings) out.add_bytes(field, item);
  out.add_uint32(kType, field - 1);
}

void write_opset(pbf_writer out, const std::string& domain, int64_t version) {
  out.add_string(opset_proto::kDomain, domain);
  out.add_int64(opset_proto::kVersion, version);
}

}  // namespace

void OnnxWriter::reserve(const std::string& name) {
  if (!reserved_.insert(name).second) fail("two tensors are named '{}', which ONNX does not allow", name);
}

std::string OnnxWriter::fresh_name() {
  std::string name;
  do {
    name = fmt::format("{}#{}", scope_, names_++);
  } while (reserved_.contains(name));
  return name;
}

void OnnxWriter::input(const std::string& name, const Type& type) { value_info(graph_proto::kInput, name, type); }
void OnnxWriter::output(const std::string& name, const Type& type) { value_info(graph_proto::kOutput, name, type); }
void OnnxWriter::declare(const std::string& name, const Type& type) { value_info(graph_proto::kValue, name, type); }

void OnnxWriter::value_info(uint32_t field, const std::string& name, const Type& type) {
  using namespace value_proto;
  std::string shape;  // Made apart, as protozero drops a nested message that is empty, and a scalar's shape is.
  pbf_writer dims(shape);
  for (int axis = 0; axis < type.rank(); ++axis) {
    pbf_writer dim(dims, kDim);
    (axis == 0 && free_batch_) || type.shape[axis] < 0
        ? dim.add_string(kSymbol, free_batch_ ? "batch" : name + "_" + std::to_string(axis))
        : dim.add_int64(kExtent, type.shape[axis]);
  }

  pbf_writer graph(graph_);
  pbf_writer value(graph, field);
  value.add_string(kName, name);
  pbf_writer kind(value, kType);
  pbf_writer tensor(kind, kTensor);
  tensor.add_int32(kElementType, onnx_element_type(type.dtype));
  tensor.add_message(kShape, shape);
}

std::string OnnxWriter::constant(const Tensor& tensor) {
  using namespace tensor_proto;
  check_room(tensor.bytes().size());
  std::string name = fresh_name();
  pbf_writer graph(graph_);
  pbf_writer out(graph, graph_proto::kInitializer);
  for (const int64_t extent : tensor.shape()) out.add_int64(kDims, extent);
  out.add_int32(kElementType, onnx_element_type(tensor.dtype()));
  out.add_string(kName, name);
  out.add_bytes(kRawData, tensor.view().as<char>(), tensor.bytes().size());
  return name;
}

std::string OnnxWriter::node(std::string_view type, const Names& inputs, const Attributes& attributes) {
  std::string result = fresh_name();
  node("", type, inputs, {result}, attributes);
  return result;
}

void OnnxWriter::node(const std::string& domain, std::string_view type, const Names& inputs, const Names& outputs,
                      const Attributes& attributes) {
  using namespace node_proto;
  pbf_writer graph(graph_);
  pbf_writer out(graph, graph_proto::kNode);
  for (const std::string& name : inputs) out.add_string(kInput, name);
  for (const std::string& name : outputs) out.add_string(kOutput, name);
  out.add_string(kName, fresh_name());
  out.add_string(kType, type.data(), type.size());
  for (const auto& [name, value] : attributes) {
    for (const std::string& item : value.strings) check_room(item.size());
    write_attribute({out, kAttribute}, name, value);
  }
  if (domain.empty()) return;
  out.add_string(kDomain, domain);
  domains_.insert(domain);
}

std::string OnnxWriter::cast(const std::string& value, DType dtype) {
  return node("Cast", {value}, {{"to", integer(onnx_element_type(dtype))}});
}

void OnnxWriter::check_room(size_t bytes) const {
  if (graph_.size() + bytes <= kMaxOnnxBytes) return;
  fail("the model is larger than the 2 GB that one ONNX file holds\n  export it with --as context");
}

void OnnxWriter::write(const std::string& graph_name, OutputFile& file) const {
  file.write(bytes_of(before_graph(graph_name)));
  file.write(bytes_of(graph_));
}

std::string OnnxWriter::before_graph(const std::string& graph_name) const {
  using namespace model_proto;
  std::string head, name;
  pbf_writer(name).add_string(graph_proto::kName, graph_name);
  pbf_writer model(head);
  model.add_int64(kIr, kIrVersion);
  model.add_string(kProducer, kOwnProducer);
  model.add_string(kProducerVersion, HEXPORT_VERSION);
  write_opset({model, kOpsets}, "", kOpset);
  for (const std::string& domain : domains_) write_opset({model, kOpsets}, domain, 1);
  for (const auto& [key, value] : metadata_) {
    pbf_writer entry(model, kMetadata);
    entry.add_string(entry_proto::kKey, key);
    entry.add_string(entry_proto::kValue, value);
  }

  // The graph's key and length go by hand, so that the weights are not copied once more.
  protozero::add_varint_to_buffer(&head,
                                  kGraph << 3 | static_cast<uint32_t>(protozero::pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&head, name.size() + graph_.size());
  return head + name;
}

// Protocol buffers' own libraries write fields in order of their numbers, which puts the graph before the opsets.
std::optional<std::string> own_graph_name(const Bytes& file) {
  using namespace model_proto;
  const auto next_is_bytes = [](protozero::pbf_reader& reader, uint32_t field) {
    return reader.next(field, protozero::pbf_wire_type::length_delimited);
  };
  try {
    protozero::pbf_reader model(reinterpret_cast<const char*>(file.data()), file.size());
    if (!next_is_bytes(model, kProducer) || model.get_view() != kOwnProducer || !next_is_bytes(model, kGraph))
      return std::nullopt;
    protozero::pbf_reader graph = model.get_message();
    if (model.next() || !next_is_bytes(graph, graph_proto::kName)) return std::nullopt;
    return graph.get_string();
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

}  // namespace hexport
