#include "runtime/sessions/context_file.h"

#include <set>

#include "core/executor/container.h"
#include "core/ops/attributes.h"
#include "core/ops/call.h"
#include "core/ops/cast.h"
#include "runtime/qnn/chips.h"
#include "runtime/qnn/driver.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/vision/image_file.h"

namespace hexport {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

/// Writes the program round one graph: convert each input, call, pick out each result and convert it back.
class ContextProgram {
 public:
  ContextProgram(FlatBufferBuilder& builder, const qnn::GraphInfo& graph, NativeTypes native) : builder_(builder) {
    const auto arguments = collect(graph.inputs, [&](const auto& tensor) { return add_input(tensor, native.inputs); });
    int64_t offset = 0, size = 0;
    for (const qnn::TensorSpec& tensor : graph.outputs) size += room_for(own_type(tensor));
    const int32_t call = add_op(Call{.bytes = size}, arguments, graph.name, {DType::kU8, {size}});
    for (const qnn::TensorSpec& tensor : graph.outputs) {
      const Type type = own_type(tensor);
      add_output(tensor, add_op(Part{offset, type}, {call}, tensor.name, type), native.outputs);
      offset += room_for(type);
    }
  }

  Offset<stored::Entry> entry(const std::string& name) {
    const auto program = stored::CreateGraphDirect(builder_, &nodes_, &outputs_);
    return stored::CreateEntryDirect(builder_, name.c_str(), program, activation_bytes_);
  }

 private:
  static int64_t room_for(const Type& type) { return static_cast<int64_t>(round_up(type.bytes(), kAlignment)); }

  static Type own_type(const qnn::TensorSpec& tensor) {
    const Type type{qnn::dtype_of(tensor.data_type), tensor.shape};
    if (!type.present()) {
      fail("the tensor '{}' has QNN's type {:#x}, which hexport lacks", tensor.name,
           static_cast<uint32_t>(tensor.data_type));
    }
    check(type.validate(), tensor.name);
    return type;
  }

  /// Whether its elements are codes, which stand for floats. Fails if they are, but we cannot convert them.
  static bool is_encoded(const qnn::TensorSpec& tensor, const char* native_flag) {
    const DType dtype = own_type(tensor).dtype;
    const qnn::DataType fixed_point = qnn::data_type_of(dtype, /*has_scales=*/true);
    if (tensor.data_type != fixed_point || fixed_point == qnn::data_type_of(dtype, false)) return false;
    if (tensor.scales.size() == 1 && size_of(dtype) <= sizeof(uint16_t)) return true;
    fail("the tensor '{}' is not codes of 8 or 16 bits with one scale\n  add {}, and convert it yourself", tensor.name,
         native_flag);
  }

  int32_t add_input(const qnn::TensorSpec& tensor, bool native) {
    const Type type = own_type(tensor);
    if (native || !is_encoded(tensor, "--native-inputs")) return add_node(stored::Role::Input, tensor.name, type);
    const int32_t floats = add_node(stored::Role::Input, tensor.name, {DType::kF32, type.shape});
    return add_op(Quantize{type.dtype, tensor.scales[0], tensor.zero_point}, {floats}, tensor.name, type);
  }

  void add_output(const qnn::TensorSpec& tensor, int32_t node, bool native) {
    const Type floats{DType::kF32, tensor.shape};
    if (!native && is_encoded(tensor, "--native-outputs")) {
      node = add_op(Dequantize{tensor.scales[0], tensor.zero_point}, {node}, tensor.name, floats);
    } else if (!native && tensor.data_type == qnn::DataType::kFloat16) {
      node = add_op(Cast{DType::kF32}, {node}, tensor.name, floats);
    }
    outputs_.push_back(stored::CreateOutputDirect(builder_, tensor.name.c_str(), node));
  }

  template <class Op>
  int32_t add_op(Op op, const std::vector<int32_t>& inputs, const std::string& name, const Type& type) {
    std::vector<int64_t> attributes;
    encode(op, [&](int64_t word) { attributes.push_back(word); });
    return add_node(stored::Role::Op, name, type, Op::kId, attributes, inputs);
  }

  int32_t add_node(stored::Role role, const std::string& name, const Type& type, OpId op = {},
                   const std::vector<int64_t>& attributes = {}, const std::vector<int32_t>& inputs = {}) {
    const std::vector<int64_t> shape(type.shape.begin(), type.shape.end());
    nodes_.push_back(stored::CreateNodeDirect(builder_, role, name.c_str(), static_cast<uint8_t>(type.dtype), &shape,
                                              static_cast<uint16_t>(op), &attributes, &inputs, activation_bytes_));
    if (op != Part::kId) activation_bytes_ += room_for(type);
    return static_cast<int32_t>(nodes_.size() - 1);
  }

  FlatBufferBuilder& builder_;
  std::vector<Offset<stored::Node>> nodes_;
  std::vector<Offset<stored::Output>> outputs_;
  uint64_t activation_bytes_ = 0;
};

Offset<stored::Callee> callee_for(FlatBufferBuilder& builder, const qnn::ContextInfo& context,
                                  const qnn::GraphInfo& graph) {
  const auto store_name = [&](const qnn::TensorSpec& tensor) { return builder.CreateString(tensor.name); };
  const auto inputs = collect(graph.inputs, store_name), outputs = collect(graph.outputs, store_name);
  return stored::CreateCallee(
      builder, stored::CreateNpuGraphDirect(builder, /*section=*/0, graph.name.c_str(), &inputs, &outputs,
                                            context.soc_model, context.arch, graph.vtcm_megabytes,
                                            graph.optimization_level, context.build_id.c_str()));
}

std::string target_of(const qnn::ContextInfo& context) {
  const qnn::Chip* chip = qnn::chip_numbered(context.soc_model);
  return chip != nullptr ? std::string(chip->name) : "an unnamed chip";
}

/// A header, the finished metadata and its one section.
Bytes assemble(const FlatBufferBuilder& builder, const Bytes& section) {
  const size_t metadata_size = round_up(size_t{builder.GetSize()}, kAlignment);
  const size_t size = sizeof(Header) + metadata_size + section.size();
  const std::shared_ptr<std::byte> memory = allocate_aligned(size);
  const Span<std::byte> metadata(memory.get() + sizeof(Header), metadata_size);
  std::ranges::fill(metadata, std::byte{0});
  std::ranges::copy(std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize())), metadata.begin());
  std::copy_n(section.data(), section.size(), metadata.data() + metadata_size);
  new (memory.get()) Header{.metadata_size = static_cast<uint32_t>(metadata_size),
                            .file_size = size,
                            .metadata_checksum = Header().checksum_of(metadata)};
  return {memory, {memory.get(), size}};
}

const qnn::GraphInfo& choose_graph(const Path& path, const qnn::ContextInfo& context, const std::string& wanted) {
  if (wanted.empty() && context.graphs.size() == 1) return context.graphs[0];
  std::vector<std::string> names;
  for (const qnn::GraphInfo& graph : context.graphs) {
    if (graph.name == wanted) return graph;
    names.push_back(graph.name);
  }
  fail("{} has {}\n  choose with --graph: {}", path.string(),
       wanted.empty() ? counted(names.size(), "graph") : fmt::format("no graph '{}'", wanted), join(names));
}

Bytes bundle_round(const Path& path, const Bytes& binary, const std::string& wanted, NativeTypes native) {
  const qnn::ContextInfo context = read_context(path, binary);
  const qnn::GraphInfo& graph = choose_graph(path, context, wanted);
  FlatBufferBuilder builder;
  const std::vector sections = {stored::CreateSection(builder, /*offset=*/0, binary.size(), checksum(binary.span()))};
  const std::vector entries = {ContextProgram(builder, graph, native).entry(graph.name)};
  const std::vector callees = {callee_for(builder, context, graph)};
  const std::vector<Offset<flatbuffers::String>> labels;
  builder.Finish(stored::CreateBundleDirect(builder, &sections, &entries, &callees, /*state_bytes=*/0, &labels,
                                            target_of(context).c_str(), /*precision=*/"", path.filename().c_str(),
                                            /*revision=*/"", "QNN context", context.build_id.c_str()));
  return assemble(builder, binary);
}

}  // namespace

bool may_be_context(const Path& path, const Bytes& bytes) {
  const std::set<std::string> others = {".hxp", ".json", ".npy", ".npz", ".onnx", ".safetensors"};
  return !Bundle::has_magic(bytes.span()) && !others.contains(extension_of(path)) && !has_image_extension(path);
}

qnn::ContextInfo read_context(const Path& path, const Bytes& binary) {
  try {
    return qnn::open_driver()->describe(binary);
  } catch (const Failure& failure) {
    fail("{} is not a hexport bundle, and reading it as a QNN context binary failed\n  {}", path.string(),
         failure.what());
  }
}

BundleFile open_runnable(const Path& path, const std::string& graph, NativeTypes native) {
  const Bytes bytes = map_file(path);
  if (may_be_context(path, bytes)) return {bundle_round(path, bytes, graph, native), path.string()};
  if (!graph.empty())
    fail("{} is no context binary, so --graph does not apply\n  --size chooses in a bundle", path.string());
  return {bytes, path.string()};
}

}  // namespace hexport
