#pragma once

#include "api/run/run.h"

namespace hexport::api {

/// `bench` for a language model, whose file took `opening_ms` to open.
Answer bench_decoder(const BundleFile& file, const BenchOptions& options, double opening_ms, Reporter& reporter);

}  // namespace hexport::api
