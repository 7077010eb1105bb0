#pragma once

#include "support/common/reporter.h"
#include "support/platform/file.h"

namespace hexport {

/// Keeps other processes out, until the descriptor is closed or this process ends. It is the lock that Python's
/// filelock takes, so it keeps huggingface_hub out too. `job` is what the user is told we are waiting for.
[[nodiscard]] Descriptor lock_file(const Path& path, std::string_view job, Reporter& reporter);

}  // namespace hexport
