#pragma once

#include <functional>

#include "cli/commands.h"

namespace hexport::cli {

using Command = std::function<Answer(Reporter&)>;

/// The command that the arguments ask for; none if they only asked for help, which this has printed.
/// Throws UsageError.
Command parse_arguments(int argc, const char* const* argv);

}  // namespace hexport::cli
