#include "api/c/simulate.h"

#include "support/common/failure.h"

#if HEXPORT_TOOLCHAIN
#include "compiler/simulator/rerunning_decoder.h"
#include "compiler/simulator/simulation.h"
#endif

namespace hexport::capi {

#if HEXPORT_TOOLCHAIN
Simulated simulate_entry(const BundleFile& file, uint32_t entry, const LoadOptions& options) {
  return std::bind_front(&Simulation::run,
                         std::make_shared<Simulation>(file, entry, options.threads, options.extensions.plugins));
}

LoadedModel simulate_language_model(const BundleFile& file, const LoadOptions& options) {
  return load_simulated(file, {.threads = options.threads});
}
#else
constexpr const char* kNoSimulator = "this library was built for a device, so it has no simulator";
Simulated simulate_entry(const BundleFile&, uint32_t, const LoadOptions&) { throw Failure(kNoSimulator); }
LoadedModel simulate_language_model(const BundleFile&, const LoadOptions&) { throw Failure(kNoSimulator); }
#endif

}  // namespace hexport::capi
