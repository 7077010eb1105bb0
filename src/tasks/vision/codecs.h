#pragma once

#include "core/base/span.h"
#include "tasks/vision/orientation.h"

namespace hexport {

// A failure's message gives the cause alone; the caller names the file. A short file that claims a huge size fails
// before it has used the memory.

StoredImage decode_jpeg(ByteSpan file);
StoredImage decode_png(ByteSpan file);
StoredImage decode_webp(ByteSpan file);
StoredImage decode_tiff(ByteSpan file);
StoredImage decode_bmp(ByteSpan file);
StoredImage decode_pnm(std::string_view file);
std::vector<std::byte> encode_png(const Image& image);

}  // namespace hexport
