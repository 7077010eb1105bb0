// Photos that hexport cannot decode, so that it can say so.
#pragma once

#include <optional>

#include "support/platform/file.h"

namespace hexport {

inline constexpr const char* kPhotoFormats = "JPEG, PNG, WebP, TIFF, BMP, PPM";  ///< Those that it can.

/// Whether its name is that of a format that hexport does not read.
bool has_other_photo_extension(const Path& path);

/// "JPEG", "WebP"..., by a file's first bytes.
std::optional<std::string_view> image_format_of(std::string_view content);

/// Whether a file is a photo of any format, by its extension or, where that says nothing, its first bytes.
bool is_any_photo(const Path& path);

}  // namespace hexport
