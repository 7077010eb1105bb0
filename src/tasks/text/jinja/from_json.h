#pragma once

#include "tasks/text/jinja/value.h"

namespace hexport::jinja {

/// JSON from `source`, which errors name. Its objects keep their order, and all its strings are the user's.
Value from_json(std::string_view json, std::string_view source);

}  // namespace hexport::jinja
