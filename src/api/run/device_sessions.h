#pragma once

#include <map>

#include "api/answers/timing.h"
#include "runtime/generation/open_decoder.h"
#include "runtime/sessions/context_file.h"
#include "runtime/sessions/input_file.h"
#include "runtime/sessions/predictor.h"
#include "runtime/sessions/session.h"

namespace hexport::api {

/// Which entry of which bundle to run, and where.
struct SessionOptions {
  Path bundle;
  std::string backend = "auto";
  std::optional<ImageSize> size;
  std::string graph;  ///< Of a context binary.
  NativeTypes native;
  int threads = 0;
  Extensions extensions;
  qnn::Settings npu;
  std::optional<KvUpdate> kv_update;

  DecoderOptions for_decoder() const { return {threads, kv_update.value_or(KvUpdate::kSmartMask), npu}; }
};

/// The entry that `--size` names. Fails, listing those there are, if there is none.
uint32_t entry_of_size(const BundleFile& file, ImageSize size);

/// A bundle's entries, each loaded when it is first needed, and how long all that they do takes.
class DeviceSessions {
 public:
  /// Fails if the bundle cannot run on the backend asked for: nothing falls back.
  explicit DeviceSessions(const SessionOptions& options);
  virtual ~DeviceSessions() = default;

  const BundleFile& file() const { return file_; }
  Timing& timing() { return timing_; }

  /// The entry that the user chose, or else the first.
  uint32_t default_entry() const { return chosen_.value_or(0); }

  /// The entry that the user chose, or else the one that suits the input.
  uint32_t entry_for(const InputFile& input) const;

  Session& operator[](uint32_t entry) { return load(entry, options_.npu.npu); }

  /// Loads an entry now, so that whatever would stop it shows.
  virtual void prepare(uint32_t entry) { (*this)[entry]; }

  /// Sessions for frames to go to in turn: one for the CPU, and two on each NPU, or on the one that the user chose.
  /// While the NPU runs one's frame, the other converts its results and its next input.
  std::vector<Session*> for_stream(uint32_t entry, bool every_npu);
  static constexpr size_t kSessionsForAnNpu = 2;

  virtual InputFile open(const Path& input) const { return InputFile(input, options_.native.inputs); }
  virtual std::vector<Tensor> run(uint32_t entry, const std::vector<Tensor>& inputs);

  /// One that runs its texts here.
  Predictor predictor() { return {file_, std::bind_front(&DeviceSessions::run, this)}; }

  /// Runs an entry on its last inputs again. These runs alone then count as the steady state.
  void repeat(uint32_t entry, int runs, Reporter& reporter);

  virtual Backend backend() const;

  /// Adds how an entry's runs went, if they were on an NPU.
  void describe_usage(uint32_t entry, Answer& answer, Reporter& reporter) const;

 protected:
  const SessionOptions& options() const { return options_; }

 private:
  Session& load(uint32_t entry, uint32_t npu, size_t copy = 0);

  SessionOptions options_;
  Timing timing_;
  BundleFile file_;
  std::optional<uint32_t> chosen_;
  std::map<std::tuple<uint32_t, uint32_t, size_t>, Session> sessions_;  // By entry, NPU and copy.
};

}  // namespace hexport::api
