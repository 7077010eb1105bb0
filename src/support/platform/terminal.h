#pragma once

#include <string>

namespace hexport {

/// Text from a file with its control characters replaced, so that it cannot steer the terminal.
std::string printable(std::string_view text);

}  // namespace hexport
