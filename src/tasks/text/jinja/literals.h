#pragma once

#include "tasks/text/jinja/value.h"

namespace hexport::jinja {

/// Removes the quoted string with which the source starts, and returns it with Python's escapes undone.
Text take_string(std::string_view& source);

/// The same for a number. If `whole`, it ends at a point, as the 0 of `pairs.0.1` does.
Value take_number(std::string_view& source, bool whole);

}  // namespace hexport::jinja
