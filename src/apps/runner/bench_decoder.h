#pragma once

#include "apps/runner/device_commands.h"

namespace hexport::cli {

/// `bench` for a language model, whose file took `opening_ms` to open.
Answer bench_decoder(const BundleFile& file, const BenchOptions& options, double opening_ms, Reporter& reporter);

}  // namespace hexport::cli
