#pragma once

#include <optional>
#include <string_view>

#include "core/base/span.h"

namespace hexport {

/// The hub names a large file by its SHA-256, and one that Git holds by Git's SHA-1. If the ETag is one of those and
/// the content does not have it, returns the hash's name. An ETag of any other length says nothing of the content.
std::optional<std::string_view> mismatched_hash(ByteSpan content, std::string_view etag);

}  // namespace hexport
