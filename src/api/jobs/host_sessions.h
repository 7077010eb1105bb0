#pragma once

#include "api/run/generate.h"
#include "compiler/pipeline/samples.h"
#include "compiler/simulator/simulation.h"

namespace hexport::api {

/// A device's sessions with what only a host has: the simulator, and .npz archives.
class HostSessions final : public DeviceSessions {
 public:
  using DeviceSessions::DeviceSessions;

  InputFile open(const Path& input) const override {
    return is_archive(input) ? Datum{input}.open() : DeviceSessions::open(input);
  }
  std::vector<Tensor> run(uint32_t entry, const std::vector<Tensor>& inputs) override;
  void prepare(uint32_t entry) override { simulates() ? void(simulation(entry)) : DeviceSessions::prepare(entry); }
  Backend backend() const override;

  /// The outputs, and then the witnesses.
  std::vector<Tensor> run_with_witnesses(uint32_t entry, const std::vector<Tensor>& inputs);

 private:
  bool simulates() const { return options().backend == "sim"; }
  const Simulation& simulation(uint32_t entry);

  std::map<uint32_t, Simulation> simulations_;
};

/// Loads a language model with the simulator and the emulator at hand. The reporter is borrowed.
LoadedModel load_on_host(const SessionOptions& options, Reporter& reporter);

}  // namespace hexport::api
