#pragma once

#include <string>

#include "base/span.h"

namespace hexport {

inline constexpr size_t kSha256Digits = 64;

/// In lower-case hexadecimal.
std::string sha256_of(ByteSpan bytes);

}  // namespace hexport
