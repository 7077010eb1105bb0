#pragma once

#include "runtime/generation/loaded_model.h"
#include "support/common/reporter.h"

namespace hexport {

/// Loads a language model with what only a host has: the simulator, and for the emulator an unshared twin of each
/// variant, compiled when it is first needed. The reporter is borrowed.
LoadedModel load_host_model(const BundleFile& file, bool simulates, DecoderOptions options, Reporter& reporter);

}  // namespace hexport
