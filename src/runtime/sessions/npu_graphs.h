#pragma once

#include <map>

#include "core/ops/op.h"
#include "runtime/qnn/driver.h"
#include "runtime/sessions/bundle_file.h"

namespace hexport {

/// From what the bundle records: given a context that does not suit it, the library says little or runs it anyway.
void check_fit(const BundleFile& file, const stored::NpuGraph& graph, const qnn::Hardware& hardware,
               const qnn::Settings& settings);

/// For a bundle that runs on the CPU alone: fails, naming the flags, if any of these asks something of an NPU.
void refuse_npu_settings(const BundleFile& file, qnn::Settings settings,
                         const std::vector<qnn::OpPackage>& packages = {});

/// The graphs that an entry calls, loaded on the NPU, or on a host in Qualcomm's emulator.
class NpuGraphs {
 public:
  NpuGraphs(const BundleFile& file, uint32_t entry, const std::vector<qnn::OpPackage>& packages,
            const qnn::Settings& settings);

  bool has(int64_t callee) const { return loaded_.contains(callee); }
  Status run(int64_t callee, Inputs inputs, Span<std::byte> results);

  size_t npu_count() const { return hardware_.npus.size(); }

  /// Of all the graphs together, with the model's own layers, the costliest first.
  qnn::Usage usage() const;

 private:
  struct Result {
    size_t offset;
    size_t size;
  };

  /// The binary lists its tensors in an order of its own, which the vectors here follow.
  struct Loaded {
    int graph = 0;
    std::vector<size_t> arguments;
    std::vector<Result> results;
    std::vector<ByteSpan> inputs;
    std::vector<Span<std::byte>> outputs;
  };

  Loaded load(const BundleFile& file, const stored::NpuGraph& stored);

  std::unique_ptr<qnn::Driver> driver_;
  qnn::Hardware hardware_;
  std::map<int64_t, Loaded> loaded_;
};

}  // namespace hexport
