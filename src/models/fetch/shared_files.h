#pragma once

#include "support/common/reporter.h"
#include "support/platform/file.h"

namespace hexport {

/// Whether the path leads to a regular file. One that cannot be reached does not count.
bool is_file(const Path& path);

/// Keeps other processes out, until the descriptor is closed or this process ends. It is the lock that Python's
/// filelock takes, so it keeps huggingface_hub out too. `job` is what the user is told we are waiting for.
[[nodiscard]] Descriptor lock_file(const Path& path, std::string_view job, Reporter& reporter);

}  // namespace hexport
