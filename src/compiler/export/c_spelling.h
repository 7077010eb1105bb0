#pragma once

#include <string>
#include <string_view>

namespace hexport {

/// A string literal that is as harmless inside a comment as outside.
std::string c_literal(std::string_view text);

/// The name with underscores for all but its letters and digits, and after `prefix` unless it starts with a letter.
std::string c_identifier(std::string name, const std::string& prefix);

}  // namespace hexport
