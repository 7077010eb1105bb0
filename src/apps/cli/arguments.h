#pragma once

#include "apps/runner/program.h"

namespace hexport::cli {

/// The command that the arguments ask for; none if they only asked for help. Throws UsageError.
Command parse_arguments(int argc, const char* const* argv);

}  // namespace hexport::cli
