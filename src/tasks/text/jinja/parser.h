#pragma once

#include "tasks/text/jinja/syntax.h"

namespace hexport::jinja {

/// Fails with the line and the cause.
Body parse(std::string_view source);

}  // namespace hexport::jinja
