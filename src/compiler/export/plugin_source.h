#pragma once

#include "compiler/export/operator_summary.h"

namespace hexport {

/// The C source of a plug-in that builds as it is, and whose operators fail until their arithmetic is written.
std::string plugin_source(const std::vector<OperatorSummary>& operators);

}  // namespace hexport
