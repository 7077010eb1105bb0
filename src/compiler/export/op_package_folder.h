#pragma once

#include "compiler/export/operator_summary.h"
#include "support/platform/file.h"

namespace hexport {

/// Writes all that a user starts from to supply these operators, of which there is at least one. The folder must be new
/// or empty, and appears whole or not at all. Returns the files, relative to it.
std::vector<Path> write_op_package(const std::vector<OperatorSummary>& operators, const Path& folder);

}  // namespace hexport
