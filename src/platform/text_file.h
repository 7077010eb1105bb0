#pragma once

#include "platform/file.h"

namespace hexport {

/// A file's text without a byte order mark, and with Windows' line ends made plain.
std::string read_text(const Path& path);

}  // namespace hexport
