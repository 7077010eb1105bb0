#pragma once

#include "tasks/text/jinja/context.h"

namespace hexport::jinja {

/// Python's `pattern % arguments`, where those are a tuple, a dict or one value.
Text format_percent(const Text& pattern, const Value& arguments);

/// Python's `pattern.format(...)`, with fields that are numbers or plain names.
Text format_braces(const Text& pattern, const Call& call);

}  // namespace hexport::jinja
