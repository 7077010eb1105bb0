#pragma once

#include "core/base/span.h"
#include "tasks/vision/orientation.h"

namespace hexport {

// A failure's message gives the cause alone; the caller names the file. The decoders grow the image row by row, so a
// short file that claims a huge size fails before it has used the memory.

StoredImage decode_jpeg(ByteSpan file);
StoredImage decode_png(ByteSpan file);
std::vector<std::byte> encode_png(const Image& image);

}  // namespace hexport
