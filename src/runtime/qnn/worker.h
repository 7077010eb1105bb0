#pragma once

#include "runtime/qnn/driver.h"
#include "support/platform/file.h"

namespace hexport::qnn {

/// The libraries in `folder`, in a fresh hexport-qnn-worker that ends with the driver. A crash there is a Failure here.
std::unique_ptr<Driver> spawn_worker(const Path& folder, const Settings& settings);

}  // namespace hexport::qnn
