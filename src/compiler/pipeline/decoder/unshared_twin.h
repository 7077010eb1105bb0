#pragma once

#include "runtime/sessions/bundle_file.h"
#include "support/common/reporter.h"

namespace hexport {

/// Qualcomm's emulator cannot load graphs that share weights. This compiles some of a bundle's entries again with
/// weights of their own, into a bundle that is otherwise the same, and has no part for a host alone.
void write_unshared_twin(const BundleFile& file, const std::vector<uint32_t>& entries, OutputFile& twin,
                         Reporter& reporter);

/// The twin's context binaries alone, one for each part.
std::vector<Bytes> unshared_contexts(const BundleFile& file, const std::vector<uint32_t>& entries, Reporter& reporter);

/// The entries that take a past. That for the whole context takes minutes to compile and to emulate.
std::vector<uint32_t> stepping_entries(const BundleFile& file);

}  // namespace hexport
