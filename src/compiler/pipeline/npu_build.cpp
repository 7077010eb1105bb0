#include "compiler/pipeline/npu_build.h"

#include "compiler/targets/htp/lower.h"
#include "compiler/targets/htp/partition.h"
#include "runtime/qnn/sdk.h"
#include "support/common/failure.h"

namespace hexport {

NpuBuild::NpuBuild(const qnn::Chip& chip, uint32_t vtcm_megabytes, uint32_t optimization_level)
    : chip_(chip),
      options_{chip.soc_model, vtcm_megabytes != 0 ? vtcm_megabytes : chip.vtcm_megabytes, optimization_level} {
  // Qualcomm's compiler accepts any size, and the context then fails to load on the board.
  const uint32_t most =
      (chip.is_generic ? std::ranges::max(qnn::all_chips(), {}, &qnn::Chip::vtcm_megabytes) : chip).vtcm_megabytes;
  if (vtcm_megabytes > most) {
    fail("{} has {}{} MB of VTCM, so --vtcm cannot be {}", chip.name, chip.is_generic ? "at most " : "", most,
         vtcm_megabytes);
  }
  qnn::find_sdk();
}

void NpuBuild::use_packages(std::vector<qnn::OpPackage> packages, htp::PackagedCalls calls) {
  packages_ = std::move(packages);
  packaged_ = std::move(calls);
}

void NpuBuild::build(BundleEntry& entry, BundleContents& contents) const {
  std::vector<NpuCallee>& callees = contents.callees;
  htp::Partition parts = htp::partition(*entry.quantized, std::ssize(contents.custom_ops) + std::ssize(callees));
  for (const Graph& part : parts.npu) {
    callees.push_back(compile(*qnn::open_driver(), part, fmt::format("graph_{}", callees.size()), options_));
    check_architecture(callees.back().context, chip_);
  }
  entry.program = std::move(parts.host);
}

std::optional<qnn::Estimate> NpuBuild::estimate(const Graph& quantized) const try {
  return estimate_parts(htp::partition(quantized, 0).npu);
} catch (const Failure&) {
  return std::nullopt;
}

std::optional<qnn::Estimate> NpuBuild::estimate_parts(Span<const Graph> parts) const try {
  const qnn::Chip& judge = chip_.has_estimate ? chip_ : *qnn::find_chip("iq-9075");
  const qnn::CompileOptions options{judge.soc_model, options_.vtcm_megabytes, options_.optimization_level};
  qnn::Estimate total;
  for (const Graph& part : parts) {
    const qnn::Estimate estimate =
        compile(*qnn::open_driver(), part, "candidate", options).compiled.estimate.value_or(qnn::Estimate());
    total.microseconds += estimate.microseconds;
    total.cycles += estimate.cycles;
    total.uncosted += estimate.uncosted;
  }
  return total;
} catch (const Failure&) {
  return std::nullopt;
}

std::vector<Tensor> NpuBuild::run(const Graph& graph, const std::vector<Tensor>& inputs) const {
  const std::unique_ptr<qnn::Driver> driver = qnn::open_driver();
  const NpuCallee callee = compile(*driver, graph, "piece", options_);
  const qnn::GraphInfo& ports = callee.context.graphs.at(0);
  const auto position = [](const std::vector<std::string>& names, const qnn::TensorSpec& port) {
    return std::ranges::find(names, port.name) - names.begin();
  };

  std::vector<Tensor> codes, results;
  for (size_t index = 0; const NodeId id : graph.inputs()) {
    const Tensor& input = inputs[index++];
    codes.push_back(graph[id].encoding ? graph[id].encoding.quantize(input) : input);
  }
  for (const auto& [name, id] : graph.outputs())
    results.emplace_back(Type{htp::stored_dtype(graph[id]), graph[id].type.shape});
  std::vector<ByteSpan> from;
  std::vector<Span<std::byte>> to;
  for (const qnn::TensorSpec& port : ports.inputs)
    from.push_back(codes.at(position(callee.inputs, port)).bytes().span());
  for (const qnn::TensorSpec& port : ports.outputs) {
    const MutableView result = results.at(position(callee.outputs, port)).mutable_view();
    to.emplace_back(result.data, result.bytes());
  }
  driver->execute(driver->load(callee.compiled.binary, ports.name), from, to);
  for (size_t index = 0; index < results.size(); ++index)
    results[index] = graph[graph.outputs()[index].node].encoding.dequantize(results[index]);
  return results;
}

NpuCallee NpuBuild::compile(qnn::Driver& driver, const Graph& graph, const std::string& name,
                            const qnn::CompileOptions& options) const {
  driver.register_packages(packages_);
  qnn::GraphSpec spec = htp::lower(graph, name, packaged_);
  // In an ONNX export these names stand beside those of the other graphs, and the model's own.
  const auto qualified = [&](const std::string& tensor) { return name + "_" + tensor; };
  for (qnn::TensorSpec& tensor : spec.tensors) {
    if (tensor.role == qnn::TensorRole::kInput || tensor.role == qnn::TensorRole::kOutput)
      tensor.name = qualified(tensor.name);
  }
  NpuCallee callee{driver.compile(spec, options)};
  callee.context = driver.describe(callee.compiled.binary);
  for (const NodeId input : graph.inputs()) callee.inputs.push_back(qualified(graph[input].name));
  for (const GraphOutput& output : graph.outputs()) callee.outputs.push_back(qualified(output.name));
  for (const qnn::NodeSpec& node : spec.nodes) {
    if (node.package != qnn::abi::kBuiltInPackage) callee.op_packages.insert(node.package);
  }
  return callee;
}

void check_architecture(const qnn::ContextInfo& context, const qnn::Chip& chip) {
  if (context.arch == 0 || context.arch == chip.arch) return;
  fail("Qualcomm's library {} compiled for HTP v{}, but {} is v{}\n  `hexport sdk install` gets one that knows it",
       context.build_id, context.arch, chip.name, chip.arch);
}

}  // namespace hexport
