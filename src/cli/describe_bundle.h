#pragma once

#include "cli/console.h"
#include "engine/bundle_file.h"

namespace hexport::cli {

/// What `compile` and `inspect` both say of a bundle. The top level of the JSON repeats the first entry.
Answer describe_bundle(const BundleFile& file);

/// Qualcomm's estimate, summed over an entry's NPU graphs; null if the chip has none.
Json estimate_of(const BundleFile& file, uint32_t entry);

Json to_json(const Shape& shape);

}  // namespace hexport::cli
