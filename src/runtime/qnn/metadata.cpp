#include "runtime/qnn/metadata.h"

#include "support/common/failure.h"

namespace hexport::qnn {
namespace {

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

}  // namespace

Metadata::Metadata(const Library& library, const Bytes& binary) {
  abi::Handle created = nullptr;
  library.call("read the context binary", abi::kSystemContextCreate, &created);
  handle_ = library.own(created, abi::kSystemContextFree);
  library.call("read the context binary", abi::kSystemContextGetMetadata, created, binary.data(), binary.size(),
               &info_);
}

ContextInfo Metadata::describe() const {
  ContextInfo context{info_->build_id != nullptr ? info_->build_id : ""};
  if (info_->version >= 3) context.soc_model = info_->v3.soc_model;
  if (info_->version >= 3 && info_->v3.hardware != nullptr) context.arch = info_->v3.hardware->arch;
  for (const abi::GraphInfo& graph : graphs()) context.graphs.push_back(info_of(graph));
  return context;
}

Span<const abi::GraphInfo> Metadata::graphs() const {
  const abi::GraphList& list = info_->version >= 3 ? info_->v3.graphs : info_->v1.graphs;
  return {list.graphs, list.count};
}

}  // namespace hexport::qnn
