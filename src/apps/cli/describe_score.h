#pragma once

#include "api/jobs/compile.h"
#include "apps/runner/console.h"

namespace hexport::cli {

Json to_json(const Score& score);

std::string describe_error(const OutputError& error);
std::string describe_pieces(size_t count, const std::string& how);

/// Adds rows under the label, the first of which starts with `entry`.
Json describe_check(const Check& check, const std::string& label, const std::string& entry, Answer& answer);

}  // namespace hexport::cli
