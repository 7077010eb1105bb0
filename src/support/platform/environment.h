#pragma once

#include <optional>
#include <string>

#include "support/platform/file.h"

namespace hexport {

/// An environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

/// $XDG_CACHE_HOME, or ~/.cache.
Path user_cache_folder();

/// The folder of the program or shared library that holds this code.
Path installation_folder();

}  // namespace hexport
