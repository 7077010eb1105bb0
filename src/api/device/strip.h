#pragma once

#include "runtime/sessions/bundle_file.h"

namespace hexport::device {

/// The bundle with its host-only sections emptied, so it can no longer be simulated, verified or exported. Equal
/// bundles give equal bytes, and one that has nothing to lose is not copied.
/// A language model may get other context binaries for its parts, which may lack some of its variants.
Bytes strip(const BundleFile& file, const std::vector<Bytes>& contexts = {},
            const std::vector<uint32_t>& lost_variants = {});

}  // namespace hexport::device
