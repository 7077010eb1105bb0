#pragma once

#include "compiler/export/operator_summary.h"

namespace hexport {

/// The OpDefCollection that Qualcomm's qnn-op-package-generator takes, for the HTP backend.
std::string op_def_xml(const std::string& package, const std::vector<OperatorSummary>& operators);

}  // namespace hexport
