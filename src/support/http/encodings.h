#pragma once

#include <optional>
#include <string>

#include "core/base/span.h"

namespace hexport::http {

std::string to_base64(ByteSpan bytes);

/// None if it is malformed.
std::optional<std::string> from_base64(std::string_view text);

/// A '%' that starts no escape stays.
std::string without_percent_escapes(std::string_view text);

}  // namespace hexport::http
