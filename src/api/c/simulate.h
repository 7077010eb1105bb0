#pragma once

#include "api/c/arguments.h"
#include "runtime/generation/loaded_model.h"

namespace hexport::capi {

using Simulated = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

// Both fail in a library that is built for a device.
Simulated simulate_entry(const BundleFile& file, uint32_t entry, const LoadOptions& options);
LoadedModel simulate_language_model(const BundleFile& file, const LoadOptions& options);

}  // namespace hexport::capi
