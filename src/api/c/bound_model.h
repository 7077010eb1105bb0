#pragma once

#include "api/c/simulate.h"
#include "runtime/sessions/session.h"
#include "support/platform/stopwatch.h"

namespace hexport::capi {

/// A session, with the caller's buffers for its inputs and outputs.
class BoundModel {
 public:
  /// `loading` has run since before the file was opened.
  BoundModel(BundleFile file, const LoadOptions& options, const Stopwatch& loading);

  const HexportModelInfo& info() const { return info_; }
  const HexportTimings& timings() const { return timings_; }
  const HexportPort& result(std::string_view name) const;

  void bind_input(std::string_view name, ByteSpan buffer);
  void bind_output(std::string_view name, Span<std::byte> buffer);
  void unbind();
  void set_images(const HexportImage* const* images, size_t count);
  void run();

 private:
  BundleFile file_;
  uint32_t entry_;
  std::optional<Session> session_;
  Simulated simulated_;  // In place of a session.
  Signature signature_;
  std::vector<Port> outputs_, results_;  // At their largest, and as the latest run gave them.

  std::vector<Tensor> given_;        // For each input; absent until it is given.
  std::vector<std::byte*> buffers_;  // For each output; null unless it is bound.

  // The header's view of all that.
  std::vector<HexportPort> input_ports_, output_ports_, result_ports_;
  std::vector<const char*> labels_;
  HexportModelInfo info_{};
  HexportTimings timings_{};
};

}  // namespace hexport::capi
