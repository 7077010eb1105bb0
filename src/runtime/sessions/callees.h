#pragma once

#include <exception>

#include "core/executor/executor.h"
#include "runtime/sessions/extensions.h"
#include "runtime/sessions/npu_graphs.h"
#include "runtime/sessions/plugins.h"

namespace hexport {

/// Runs all that an entry calls: the NPU's graphs, and custom operators.
class Callees final : public Delegate {
 public:
  /// Fails, naming every operator and the flag, if the extensions lack any.
  Callees(const BundleFile& file, uint32_t entry, const Extensions& extensions, const qnn::Settings& settings);

  bool uses_npu() const { return npu_.has_value(); }
  const NpuGraphs& npu() const { return npu_.value(); }

  Status call(int64_t callee, Inputs inputs, Span<std::byte> results) override;

  /// Throws what made the last call fail, which could not be thrown through the core.
  void rethrow();

 private:
  void bind_custom_ops(const BundleFile& file, uint32_t entry, const Plugins& plugins);

  std::map<int64_t, PluginCall> custom_;
  std::optional<NpuGraphs> npu_;
  std::exception_ptr failure_;
};

}  // namespace hexport
