#pragma once

#include <string>

#include "core/base/span.h"

namespace hexport {

inline constexpr size_t kSha256Digits = 64, kSha1Digits = 40;

/// In lower-case hexadecimal.
std::string sha256_of(ByteSpan bytes);

/// Likewise, of the prefix and then the content.
std::string sha1_of(ByteSpan content, std::string_view prefix = "");

}  // namespace hexport
