#include "qnn/local_driver.h"

#include "qnn/graph_builder.h"
#include "qnn/sdk.h"
#include "support/failure.h"

namespace hexport::qnn {
namespace {

/// A context binary's description of itself. All that `info` points to belongs to `handle`.
struct Metadata {
  Owned handle;
  const abi::BinaryInfo* info = nullptr;

  Metadata(const Library& library, const Bytes& binary) {
    abi::Handle created = nullptr;
    library.call("read the context binary", abi::kSystemContextCreate, &created);
    handle = library.own(created, abi::kSystemContextFree);
    library.call("read the context binary", abi::kSystemContextGetMetadata, created, binary.data(), binary.size(),
                 &info);
  }

  uint32_t soc_model() const { return info->version >= 3 ? info->v3.soc_model : 0; }

  Span<const abi::GraphInfo> graphs() const {
    const abi::GraphList& list = info->version >= 3 ? info->v3.graphs : info->v1.graphs;
    return {list.graphs, list.count};
  }
};

std::vector<TensorSpec> specs_of(Span<const abi::Tensor> tensors) {
  std::vector<TensorSpec> specs;
  for (const abi::Tensor& tensor : tensors) {
    if (tensor.rank > kMaxRank) fail("the tensor '{}' has more than {} axes", tensor.name, kMaxRank);
    TensorSpec& spec = specs.emplace_back(TensorSpec{tensor.name, tensor.role, tensor.data_type});
    for (const uint32_t extent : std::span(tensor.dimensions, tensor.rank)) spec.shape.push_back(extent);
    if (tensor.quantization.defined == 1 && tensor.quantization.kind == abi::Quantization::kPerTensor) {
      spec.scales = {tensor.quantization.tensor.scale};
      spec.zero_point = -tensor.quantization.tensor.offset;
    }
  }
  return specs;
}

GraphInfo info_of(const abi::GraphInfo& graph) {
  GraphInfo info{graph.name, specs_of({graph.inputs, graph.input_count}),
                 specs_of({graph.outputs, graph.output_count})};
  if (graph.version >= 3 && graph.details != nullptr) {
    info.spill_fill_bytes = graph.details->spill_fill_bytes;
    info.vtcm_megabytes = graph.details->vtcm < 1024 ? graph.details->vtcm : graph.details->vtcm >> 20;
    info.optimization_level = graph.details->optimization_level;
  }
  return info;
}

/// The library does not check sizes: it would read and write whole tensors whatever it was given.
template <class Buffer>
void attach(std::vector<abi::Tensor>& tensors, const std::vector<TensorSpec>& specs, Span<const Buffer> buffers) {
  if (buffers.size() != tensors.size()) fail("the NPU's graph has {} tensors, not {}", tensors.size(), buffers.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (buffers[i].size() != specs[i].bytes()) {
      fail("the NPU's tensor '{}' has {} bytes, not {}", specs[i].name, specs[i].bytes(), buffers[i].size());
    }
    tensors[i].memory_kind = 0;
    tensors[i].data = buffers[i].data();
    tensors[i].data_size = static_cast<uint32_t>(buffers[i].size());
  }
}

class LocalDriver final : public Driver {
 public:
  LocalDriver(const Path& folder, Announce announce) : library_(folder), announce_(std::move(announce)) {}

  std::vector<PackagedOp> register_packages(const std::vector<OpPackage>& packages) override {
    if (packages.empty()) return {};
    for (const auto& [path, provider, target] : packages) {
      announce_("registering the op package " + path);
      library_.call("register the op package " + path, abi::kBackendRegisterOpPackage, library_.backend(), path.c_str(),
                    provider.c_str(), target.c_str());
    }
    const abi::Operation* operations = nullptr;
    uint32_t count = 0;
    library_.call("list the op packages' operators", abi::kBackendGetOperations, library_.backend(), &count,
                  &operations);
    std::vector<PackagedOp> provided;
    for (const abi::Operation& op : std::span(operations, count)) {
      if (std::string_view(op.package) != abi::kBuiltInPackage) provided.push_back({op.package, op.name});
    }
    return provided;
  }

  std::vector<Rejection> validate(const GraphSpec& graph, const CompileOptions& options) override {
    return GraphBuilder(library_, graph, options, announce_).validate();
  }

  Compiled compile(const GraphSpec& graph, const CompileOptions& options) override {
    return GraphBuilder(library_, graph, options, announce_).finalize();
  }

  ContextInfo describe(const Bytes& binary) override {
    announce_("reading a context binary");
    const Metadata metadata(library_, binary);
    const abi::BinaryInfo& info = *metadata.info;
    ContextInfo context{info.build_id != nullptr ? info.build_id : "", metadata.soc_model()};
    if (info.version >= 3 && info.v3.hardware != nullptr) context.arch = info.v3.hardware->arch;
    for (const abi::GraphInfo& graph : metadata.graphs()) context.graphs.push_back(info_of(graph));
    return context;
  }

  int load(const Bytes& binary, const std::string& name) override {
    announce_("loading a context binary");
    Loaded loaded{Metadata(library_, binary)};
    const auto graphs = loaded.metadata.graphs();
    const auto graph = std::ranges::find_if(graphs, [&](const abi::GraphInfo& each) { return name == each.name; });
    if (graph == graphs.end()) fail("the context binary has no graph named '{}'", name);
    loaded.info = info_of(*graph);
    loaded.inputs.assign(graph->inputs, graph->inputs + graph->input_count);
    loaded.outputs.assign(graph->outputs, graph->outputs + graph->output_count);

    loaded.device = library_.create_device(kEmulated ? loaded.metadata.soc_model() : 0);
    abi::Handle context = nullptr;
    library_.call("load the context binary", abi::kContextCreateFromBinary, library_.backend(), loaded.device.get(),
                  nullptr, binary.data(), binary.size(), &context, nullptr);
    loaded.context = library_.own(context, abi::kContextFree);
    library_.call("load the context binary", abi::kGraphRetrieve, context, name.c_str(), &loaded.graph);
    loaded_.push_back(std::move(loaded));
    return static_cast<int>(loaded_.size()) - 1;
  }

  void execute(int graph, Span<const ByteSpan> inputs, Span<const Span<std::byte>> outputs) override {
    Loaded& loaded = loaded_.at(graph);
    attach(loaded.inputs, loaded.info.inputs, inputs);
    attach(loaded.outputs, loaded.info.outputs, outputs);
    library_.call("run on the NPU", abi::kGraphExecute, loaded.graph, loaded.inputs.data(), loaded.inputs.size(),
                  loaded.outputs.data(), loaded.outputs.size(), nullptr, nullptr);
  }

 private:
  struct Loaded {
    Metadata metadata;
    GraphInfo info;
    std::vector<abi::Tensor> inputs;
    std::vector<abi::Tensor> outputs;
    Owned device;
    Owned context;
    abi::Handle graph = nullptr;
  };

  Library library_;
  Announce announce_;
  std::deque<Loaded> loaded_;
};

}  // namespace

std::unique_ptr<Driver> open_local_driver(const Path& folder, Announce announce) {
  return std::make_unique<LocalDriver>(folder, std::move(announce));
}

}  // namespace hexport::qnn
