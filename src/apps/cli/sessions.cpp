#include "apps/cli/sessions.h"

#include "compiler/pipeline/decoder/host_decoder.h"
#include "support/common/failure.h"

namespace hexport::cli {

std::vector<Tensor> Sessions::run(uint32_t entry, const std::vector<Tensor>& inputs) {
  if (!simulates()) return DeviceSessions::run(entry, inputs);
  if (file().entry(entry).quantized() == nullptr) {
    fail("{} lacks the quantized graph that the simulator runs\n  use --backend htp", file().name());
  }
  return simulations_.try_emplace(entry, file(), entry, options().threads, options().extensions.plugins)
      .first->second.run(inputs);
}

std::string Sessions::describe_backend(Json& json) const {
  if (!simulates()) return DeviceSessions::describe_backend(json);
  json.update({{"backend", "sim"}, {"emulated", false}});
  return "hexport's simulator of the NPU";
}

LoadedModel load_on_host(const SessionOptions& options, Reporter& reporter) {
  const BundleFile file = open_language_model(options);
  return load_host_model(file, options.backend == "sim", options.for_decoder(), reporter);
}

}  // namespace hexport::cli
