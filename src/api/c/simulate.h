#pragma once

#include "api/c/arguments.h"
#include "runtime/generation/loaded_model.h"

namespace hexport::capi {

using Simulated = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

// A library that is built for a device has no simulator, and fails if one is asked for.
Simulated simulate_entry(const BundleFile& file, uint32_t entry, const LoadOptions& options);
LoadedModel load_for_backend(const BundleFile& file, const LoadOptions& options, bool simulates);

}  // namespace hexport::capi
