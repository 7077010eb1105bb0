#pragma once

#include <functional>

#include "apps/runner/console.h"

namespace hexport::cli {

using Command = std::function<Answer(Reporter&)>;

/// All of `main`: parses, runs the command, prints its answer or its failure, and returns the exit status.
/// `details_of` gives what the JSON says of a failure besides its message.
int run_program(int argc, const char* const* argv, Command (*parse)(int, const char* const*),
                Json (*details_of)(const std::exception&) = nullptr);

}  // namespace hexport::cli
