#pragma once

#include "compiler/bundle/bundle_writer.h"
#include "compiler/targets/htp/packaged_calls.h"
#include "runtime/qnn/chips.h"
#include "runtime/qnn/driver.h"

namespace hexport {

/// Takes quantized graphs to context binaries for one chip.
class NpuBuild {
 public:
  /// Fails at once on what the chip cannot do, and on a missing SDK.
  NpuBuild(const qnn::Chip& chip, uint32_t vtcm_megabytes, uint32_t optimization_level);

  /// Lets these custom ops be nodes of the NPU's graphs.
  void use_packages(std::vector<qnn::OpPackage> packages, htp::PackagedCalls calls);

  /// Makes the entry's program from its quantized graph, and adds what the program calls.
  void build(BundleEntry& entry, BundleContents& contents) const;

  const qnn::Chip& chip() const { return chip_; }
  const qnn::CompileOptions& options() const { return options_; }

  /// For a chip that Qualcomm has no estimate of, the IQ-9075's stands in. Nothing if the graph fails to compile.
  std::optional<qnn::Estimate> estimate(const Graph& quantized) const;

  /// The same of graphs that are all for the NPU, and run in turn.
  std::optional<qnn::Estimate> estimate_parts(Span<const Graph> parts) const;

  /// Compiles a graph that is all for the NPU, and runs it once: on a host, in the emulator.
  std::vector<Tensor> run(const Graph& graph, const std::vector<Tensor>& inputs) const;

 private:
  NpuCallee compile(qnn::Driver& driver, const Graph& graph, const std::string& name,
                    const qnn::CompileOptions& options) const;

  const qnn::Chip& chip_;
  qnn::CompileOptions options_;
  std::vector<qnn::OpPackage> packages_;
  htp::PackagedCalls packaged_;
};

/// A release of Qualcomm's library that does not understand a chip's number compiles for v68 without a word.
void check_architecture(const qnn::ContextInfo& context, const qnn::Chip& chip);

}  // namespace hexport
