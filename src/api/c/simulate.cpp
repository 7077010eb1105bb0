#include "api/c/simulate.h"

#include "support/common/failure.h"

#if HEXPORT_TOOLCHAIN
#include "compiler/simulator/host_model.h"
#include "compiler/simulator/simulation.h"
#endif

namespace hexport::capi {

#if HEXPORT_TOOLCHAIN
Simulated simulate_entry(const BundleFile& file, uint32_t entry, const LoadOptions& options) {
  return std::bind_front(&Simulation::run,
                         std::make_shared<Simulation>(file, entry, options.threads, options.extensions.plugins));
}

LoadedModel load_for_backend(const BundleFile& file, const LoadOptions& options, bool simulates) {
  static Reporter quiet;
  return load_host_model(file, simulates, {.threads = options.threads, .npu = options.npu}, quiet);
}
#else
constexpr const char* kNoSimulator = "this library was built for a device, so it has no simulator";
Simulated simulate_entry(const BundleFile&, uint32_t, const LoadOptions&) { throw Failure(kNoSimulator); }

LoadedModel load_for_backend(const BundleFile& file, const LoadOptions& options, bool simulates) {
  if (simulates) throw Failure(kNoSimulator);
  return load_language_model(file, {.threads = options.threads, .npu = options.npu});
}
#endif

}  // namespace hexport::capi
