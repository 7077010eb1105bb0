#pragma once

#include "support/platform/file.h"
#include "tasks/vision/image.h"

namespace hexport {

/// Reads a JPEG or PNG of up to kMaxImagePixels, told apart by content, as Transformers' `load_image` does: turned
/// upright by its EXIF orientation, with alpha dropped and colour profiles ignored. A damaged file is an error.
Image read_image(const Path& path);

/// The same for a file in memory. `name` is what messages call it.
Image decode_image(const Bytes& file, std::string_view name);

/// Whether the name is that of a JPEG or PNG, in any case.
bool has_image_extension(const Path& path);

void write_png(const Path& path, const Image& image);

}  // namespace hexport
