#pragma once

#include <functional>

#include "runtime/qnn/driver.h"
#include "support/platform/file.h"

namespace hexport::qnn {

/// Told what the library is about to do ("compiling the graph"), so that a crash can be placed.
using Announce = std::function<void(const std::string&)>;

/// The libraries in `folder`, in this process. All such drivers share one backend.
std::unique_ptr<Driver> open_local_driver(
    const Path& folder, const Settings& settings = {}, Announce announce = [](const std::string&) {});

}  // namespace hexport::qnn
