// The jobs' results, as JSON and as text.
#pragma once

#include "api/jobs/check.h"
#include "api/jobs/compile.h"
#include "api/jobs/export.h"
#include "api/jobs/fit.h"
#include "api/jobs/verify.h"
#include "api/report/page.h"

namespace hexport::api {

Answer describe(const CheckReport& report);
Answer describe(const CompileReport& report);
Answer describe(const VerifyReport& report);
Answer describe(const ExportReport& report);
Answer describe(const FittedFiles& fitted);

/// What the JSON says of a failure besides its message.
Json details_of(const std::exception& error);

/// The head of a report's page.
report::Facts facts_of(const VerifyReport& report);

Json to_json(const Score& score);
std::string describe_error(const OutputError& error);

/// A name and a finding for what was measured.
std::vector<std::pair<std::string, std::string>> describe_task_score(const TaskScore& score);

/// Adds rows under the label, the first of which starts with `entry`.
Json describe_check(const Check& check, const std::string& label, const std::string& entry, Answer& answer);

}  // namespace hexport::api
