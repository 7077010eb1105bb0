#pragma once

#include <stop_token>

#include "core/base/span.h"

namespace hexport {

/// Makes this process a filter between pipes. The first SIGINT or SIGTERM then only ends its input, so that it can
/// finish, and a reader that has gone is a failed write.
void become_filter();

/// Fills the buffer from standard input, and returns how much came before the input's end. Once `stop` is requested or
/// the process interrupted, that is 0.
size_t read_standard_input(Span<std::byte> buffer, const std::stop_token& stop);

void write_standard_output(ByteSpan bytes);

}  // namespace hexport
