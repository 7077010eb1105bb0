#pragma once

#include <cstddef>
#include <span>

namespace hexport {

template <class T>
using Span = std::span<T>;

using ByteSpan = Span<const std::byte>;

}  // namespace hexport
