#pragma once

#include "text/jinja/syntax.h"

namespace hexport::jinja {

/// Fails with the line and the cause.
Body parse(std::string_view source);

}  // namespace hexport::jinja
