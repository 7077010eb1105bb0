#pragma once

#include "core/base/span.h"
#include "support/common/tensor.h"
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
/// A PNG's numbers as they are stored: no palette is looked up, and no level is scaled. With 16 bits, which the flag
/// tells, red and green are the two bytes of a grey level.
std::pair<StoredImage, bool> decode_png_indices(ByteSpan file);

std::vector<std::byte> encode_png(const Image& image);

/// Of u16 [height, width].
std::vector<std::byte> encode_grey_png(const Tensor& levels);

}  // namespace hexport
