#pragma once

#include "runtime/sessions/bundle_file.h"

namespace hexport::device {

/// The bundle with its host-only sections emptied, so it can no longer be simulated, verified or exported. Equal
/// bundles give equal bytes, and one that has nothing to lose is not copied.
Bytes strip(const BundleFile& file);

}  // namespace hexport::device
