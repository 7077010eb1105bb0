#include "api/jobs/host_sessions.h"

#include "compiler/simulator/host_model.h"

namespace hexport::api {

std::vector<Tensor> HostSessions::run(uint32_t entry, const std::vector<Tensor>& inputs) {
  if (!simulates()) return DeviceSessions::run(entry, inputs);
  return simulations_.try_emplace(entry, file(), entry, options().threads, options().extensions.plugins)
      .first->second.run(inputs);
}

Backend HostSessions::backend() const {
  return simulates() ? Backend{"sim", false, "hexport's simulator of the NPU"} : DeviceSessions::backend();
}

LoadedModel load_on_host(const SessionOptions& options, Reporter& reporter) {
  return load_host_model(open_language_model(options), options.backend == "sim", options.for_decoder(), reporter);
}

}  // namespace hexport::api
