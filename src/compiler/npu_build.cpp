#include "compiler/npu_build.h"

#include "ops/attention.h"
#include "ops/conv.h"
#include "ops/product.h"
#include "qnn/driver.h"
#include "qnn/sdk.h"
#include "quant/calibrate.h"
#include "support/failure.h"
#include "targets/htp/legalize.h"
#include "targets/htp/lower.h"
#include "targets/htp/partition.h"

namespace hexport {
namespace {

double multiplications(const Graph& graph, const Node& node) {
  const auto results = static_cast<double>(node.type.count());
  const auto operand = [&](size_t index) { return graph[node.inputs[index]].type.shape; };
  if (node.op.is<Linear>() || node.op.is<Conv>()) return results * operand(1).count_after(0);
  if (node.op.is<MatMul>()) return results * operand(0)[-1];
  return node.op.is<Attention>() ? 2 * results * operand(1)[1] : 0;
}

}  // namespace

NpuBuild::NpuBuild(const qnn::Chip& chip, std::string_view precision, uint32_t vtcm_megabytes,
                   uint32_t optimization_level)
    : chip_(chip),
      precision_(*std::ranges::find(htp::kPrecisions, precision, &htp::Precision::name)),
      options_{chip.soc_model, vtcm_megabytes != 0 ? vtcm_megabytes : chip.vtcm_megabytes, optimization_level} {
  htp::check_supported(precision_, chip);
  // Qualcomm's compiler accepts any size, and the context then fails to load on the board.
  if (vtcm_megabytes > chip.vtcm_megabytes) {
    fail("{} has {} MB of VTCM, so --vtcm cannot be {}", chip.name, chip.vtcm_megabytes, vtcm_megabytes);
  }
  qnn::find_sdk();
}

void NpuBuild::use_packages(std::vector<qnn::OpPackage> packages, htp::PackagedCalls calls) {
  packages_ = std::move(packages);
  packaged_ = std::move(calls);
}

void NpuBuild::build(const Graph& graph, const Dataset& calibration, const Machine& machine, Reporter& reporter,
                     BundleEntry& entry, BundleContents& contents) const {
  std::vector<NpuCallee>& callees = contents.callees;
  Graph legal = htp::legalize(graph);
  htp::give_calls_to_npu(legal, packaged_);
  entry.quantized = htp::quantize(legal, calibrate(legal, calibration, machine, reporter), precision_, chip_);
  htp::Partition parts = htp::partition(*entry.quantized, std::ssize(contents.custom_ops) + std::ssize(callees));
  reporter.note(fmt::format("compiling for {} (HTP v{}) with Qualcomm's compiler", chip_.name, chip_.arch));
  for (const Graph& part : parts.npu) callees.push_back(compile(part, fmt::format("graph_{}", callees.size())));
  entry.program = std::move(parts.host);
}

NpuCallee NpuBuild::compile(const Graph& graph, const std::string& name) const {
  const std::unique_ptr<qnn::Driver> driver = qnn::open_driver();
  driver->register_packages(packages_);
  qnn::GraphSpec spec = htp::lower(graph, name, packaged_);
  // In an ONNX export these names stand beside those of the other graphs, and the model's own.
  const auto qualified = [&](const std::string& tensor) { return name + "_" + tensor; };
  for (qnn::TensorSpec& tensor : spec.tensors) {
    if (tensor.role == qnn::TensorRole::kInput || tensor.role == qnn::TensorRole::kOutput)
      tensor.name = qualified(tensor.name);
  }
  NpuCallee callee{driver->compile(spec, options_)};
  callee.context = driver->describe(callee.compiled.binary);
  // A release that does not understand the chip's number compiles for v68 without a word.
  if (callee.context.arch != 0 && callee.context.arch != chip_.arch) {
    fail(
        "Qualcomm's library {} compiled for HTP v{}, but {} is v{}\n  `hexport sdk install` gets a release that knows "
        "it",
        callee.context.build_id, callee.context.arch, chip_.name, chip_.arch);
  }
  for (const NodeId input : graph.inputs()) callee.inputs.push_back(qualified(graph[input].name));
  for (const GraphOutput& output : graph.outputs()) callee.outputs.push_back(qualified(output.name));
  for (const qnn::NodeSpec& node : spec.nodes) {
    if (node.package != qnn::abi::kBuiltInPackage) callee.op_packages.insert(node.package);
  }
  return callee;
}

double emulator_seconds(const Graph& graph) {
  constexpr double kMultiplicationsPerSecond = 4e8;  // Measured on ViTs in w8a16, on one core of a 2.6 GHz Xeon.
  double total = 0;
  for (NodeId id = 0; id < graph.size(); ++id) total += multiplications(graph, graph[id]);
  return total / kMultiplicationsPerSecond;
}

}  // namespace hexport
