#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/platform/file.h"

namespace hexport {

/// Without what editors add: there is no byte order mark, and every line ends in \n alone.
std::string plain_text(std::string_view saved);

/// A file's text, made plain. Fails if it is huge, UTF-16, or no text at all.
std::string read_text(const Path& path);

/// Removes the first line from plain text, and returns it without its end.
std::string_view take_line(std::string_view& text);

/// The fields of a line of a table, unquoted and trimmed.
std::vector<std::string> split_fields(std::string_view line, char separator);

}  // namespace hexport
