#pragma once

#include "apps/cli/commands.h"
#include "compiler/pipeline/samples.h"
#include "compiler/pipeline/simulation.h"

namespace hexport::cli {

/// A device's sessions with what only a host has: the simulator, and .npz archives.
class Sessions final : public DeviceSessions {
 public:
  using DeviceSessions::DeviceSessions;

  InputFile open(const Path& input) const override {
    return is_archive(input) ? open_input(input) : DeviceSessions::open(input);
  }
  std::vector<Tensor> run(uint32_t entry, const std::vector<Tensor>& inputs) override;
  std::string describe_backend(Json& json) const override;

 private:
  bool simulates() const { return options().backend == "sim"; }

  std::map<uint32_t, Simulation> simulations_;
};

/// Loads a language model with the simulator and the emulator at hand. The reporter is borrowed.
LoadedModel load_on_host(const SessionOptions& options, Reporter& reporter);

}  // namespace hexport::cli
