#include "api/jobs/host_sessions.h"

#include "compiler/simulator/host_model.h"

namespace hexport::api {

const Simulation& HostSessions::simulation(uint32_t entry) {
  return simulations_.try_emplace(entry, file(), entry, options().threads, options().extensions.plugins).first->second;
}

std::vector<Tensor> HostSessions::run(uint32_t entry, const std::vector<Tensor>& inputs) {
  return simulates() ? simulation(entry).run(inputs) : DeviceSessions::run(entry, inputs);
}

std::vector<Tensor> HostSessions::run_with_witnesses(uint32_t entry, const std::vector<Tensor>& inputs) {
  if (simulates()) return simulation(entry).run_with_witnesses(inputs);
  std::vector<Tensor> all = run(entry, inputs);
  std::ranges::move((*this)[entry].copy_witnesses(), std::back_inserter(all));
  return all;
}

Backend HostSessions::backend() const {
  return simulates() ? Backend{"sim", false, "hexport's simulator of the NPU"} : DeviceSessions::backend();
}

LoadedModel load_on_host(const SessionOptions& options, Reporter& reporter) {
  return load_host_model(open_language_model(options), options.backend == "sim", options.for_decoder(), reporter);
}

}  // namespace hexport::api
