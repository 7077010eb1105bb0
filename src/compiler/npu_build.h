#pragma once

#include "compiler/bundle_writer.h"
#include "graph/interpreter.h"
#include "qnn/op_package.h"
#include "quant/dataset.h"
#include "targets/htp/packaged_calls.h"
#include "targets/htp/quantize.h"

namespace hexport {

/// Takes simplified float graphs to context binaries for one chip.
class NpuBuild {
 public:
  /// Fails at once on what the chip cannot do, and on a missing SDK.
  NpuBuild(const qnn::Chip& chip, std::string_view precision, uint32_t vtcm_megabytes, uint32_t optimization_level);

  bool needs_calibration() const { return precision_.activations != DType::kF16; }

  /// Makes these custom ops nodes of the NPU's graphs.
  void use_packages(std::vector<qnn::OpPackage> packages, htp::PackagedCalls calls);

  /// Fills in the entry's program and quantized graph, and adds what the program calls.
  void build(const Graph& graph, const Dataset& calibration, const Machine& machine, Reporter& reporter,
             BundleEntry& entry, BundleContents& contents) const;

 private:
  NpuCallee compile(const Graph& graph, const std::string& name) const;

  const qnn::Chip& chip_;
  const htp::Precision& precision_;
  qnn::CompileOptions options_;
  std::vector<qnn::OpPackage> packages_;
  htp::PackagedCalls packaged_;
};

/// Roughly how long Qualcomm's emulator takes to run a float graph once.
double emulator_seconds(const Graph& graph);

}  // namespace hexport
