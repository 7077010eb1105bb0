#pragma once

#include <optional>

#include "runner/run.h"

namespace hexport::runner {

inline constexpr std::string_view kUsage = "usage: hexport-runner run BUNDLE INPUT... -o DIR [--threads N]";

/// None if the arguments only ask for help. Throws UsageError.
std::optional<RunOptions> parse_arguments(int argc, char** argv);

}  // namespace hexport::runner
