#pragma once

#include <map>

#include "api/c/held_prediction.h"
#include "api/c/simulate.h"
#include "runtime/sessions/predictor.h"
#include "runtime/sessions/session.h"
#include "support/platform/stopwatch.h"

namespace hexport::capi {

/// A session, with the caller's buffers for its inputs and outputs.
class BoundModel {
 public:
  /// `loading` has run since before the file was opened.
  BoundModel(BundleFile file, const LoadOptions& options, const Stopwatch& loading);
  BoundModel(const BoundModel&) = delete;
  BoundModel& operator=(const BoundModel&) = delete;

  const HexportModelInfo& info() const { return info_; }
  const HexportTimings& timings() const { return timings_; }
  const HexportPort& result(std::string_view name) const;

  void bind_input(std::string_view name, ByteSpan buffer);
  void bind_output(std::string_view name, Span<std::byte> buffer);
  void unbind();
  void set_images(const HexportImage* const* images, size_t count);
  void run();

  const HexportPrediction& predict(const HexportImage* image, const PredictOptions& options);
  const HexportPrediction& embed_text(std::string_view text);

 private:
  /// An entry where it runs: in a session, or else in the simulator.
  struct Engine {
    Engine(const BundleFile& file, uint32_t entry, const LoadOptions& options);

    std::optional<Session> session;
    Simulated simulated;
  };

  /// Any but the model's own is loaded when a text first needs it.
  Engine& engine(uint32_t entry) { return engines_.try_emplace(entry, file_, entry, options_).first->second; }

  std::vector<Tensor> run_entry(uint32_t entry, const std::vector<Tensor>& inputs);
  void set_photos(Span<const InputFile> photos, const Stopwatch& since);

  BundleFile file_;
  uint32_t entry_;
  LoadOptions options_;
  std::map<uint32_t, Engine> engines_;
  std::vector<Tensor> simulated_;  // The latest outputs, where there is no session to hold them.
  Predictor predictor_{file_, std::bind_front(&BoundModel::run_entry, this)};
  HeldPrediction prediction_;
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
