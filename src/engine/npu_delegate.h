#pragma once

#include <exception>
#include <map>

#include "engine/bundle_file.h"
#include "qnn/driver.h"
#include "runtime/executor.h"

namespace hexport {

/// Runs an entry's calls on the NPU, or on a host in Qualcomm's emulator.
class NpuDelegate final : public Delegate {
 public:
  NpuDelegate(const BundleFile& file, uint32_t entry);

  Status call(int64_t callee, Inputs inputs, Span<std::byte> results) override;

  /// Throws what made the last call fail, which could not be thrown through the core.
  void rethrow();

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
  std::map<int64_t, Loaded> loaded_;
  std::exception_ptr failure_;
};

}  // namespace hexport
