#pragma once

#include "support/reporter.h"
#include "text/open_decoder.h"

namespace hexport {

/// Loads a language model with what only a host has: the simulator, and for the emulator an unshared twin of each
/// variant, compiled when it is first needed. The reporter is borrowed.
std::unique_ptr<Decoder> open_host_decoder(const BundleFile& file, bool simulates, DecoderOptions options,
                                           Reporter& reporter);

}  // namespace hexport
