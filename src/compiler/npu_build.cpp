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

void NpuBuild::build(const Graph& graph, const Dataset& calibration, const Machine& machine, Reporter& reporter,
                     BundleEntry& entry, std::vector<NpuCallee>& callees) const {
  const Graph legal = htp::legalize(graph);
  entry.quantized = htp::quantize(legal, calibrate(legal, calibration, machine, reporter), precision_, chip_);
  htp::Partition parts = htp::partition(*entry.quantized, std::ssize(callees));
  reporter.note(fmt::format("compiling for {} (HTP v{}) with Qualcomm's compiler", chip_.name, chip_.arch));
  for (const Graph& part : parts.npu) callees.push_back(compile(part, fmt::format("graph_{}", callees.size())));
  entry.program = std::move(parts.host);
}

NpuCallee NpuBuild::compile(const Graph& graph, const std::string& name) const {
  const std::unique_ptr<qnn::Driver> driver = qnn::open_driver();
  NpuCallee callee{driver->compile(htp::lower(graph, name), options_)};
  callee.context = driver->describe(callee.compiled.binary);
  // A release that does not understand the chip's number compiles for v68 without a word.
  if (callee.context.arch != 0 && callee.context.arch != chip_.arch) {
    fail(
        "Qualcomm's library {} compiled for HTP v{}, but {} is v{}\n  `hexport sdk install` gets a release that knows "
        "it",
        callee.context.build_id, callee.context.arch, chip_.name, chip_.arch);
  }
  for (const NodeId input : graph.inputs()) callee.inputs.push_back(graph[input].name);
  for (const GraphOutput& output : graph.outputs()) callee.outputs.push_back(output.name);
  return callee;
}

double emulator_seconds(const Graph& graph) {
  constexpr double kMultiplicationsPerSecond = 4e8;  // Measured on ViTs in w8a16, on one core of a 2.6 GHz Xeon.
  double total = 0;
  for (NodeId id = 0; id < graph.size(); ++id) total += multiplications(graph, graph[id]);
  return total / kMultiplicationsPerSecond;
}

}  // namespace hexport
