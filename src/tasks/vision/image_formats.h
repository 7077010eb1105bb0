// Photos that hexport cannot decode, so that it can say so.
#pragma once

#include <optional>

#include "support/platform/file.h"

namespace hexport {

/// "JPEG", "WebP"..., by a file's first bytes.
std::optional<std::string_view> image_format_of(std::string_view content);

/// Whether a file is a photo of any format, by its extension or, where that says nothing, its first bytes.
bool is_any_photo(const Path& path);

}  // namespace hexport
