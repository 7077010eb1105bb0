#include "tasks/vision/mask_file.h"

#include "support/common/failure.h"
#include "tasks/vision/codecs.h"
#include "tasks/vision/image_formats.h"

namespace hexport {

void write_mask(const Path& path, const Tensor& mask) { write_file(path, encode_grey_png(mask)); }

Tensor read_mask(const Path& path) try {
  const Bytes file = map_file(path);
  if (image_format_of(file.text()) != "PNG") fail("it is no PNG, and other formats may not keep each index");
  const auto [stored, is_wide] = decode_png_indices(file.span());
  const Image image = upright(stored);
  Tensor mask({DType::kU16, {image.height, image.width}});
  for (const uint8_t* pixel = image.rgb.data(); uint16_t& index : mask.writable<uint16_t>()) {
    if (!is_wide && (pixel[0] != pixel[1] || pixel[0] != pixel[2]))
      fail("it is in colour\n  save each pixel's class as its grey level, or as its index in a palette");
    index = is_wide ? pixel[0] << 8 | pixel[1] : pixel[0];
    pixel += Image::kChannels;
  }
  return mask;
} catch (const Failure& failure) {
  fail("cannot read the mask {}: {}", path.string(), failure.what());
}

}  // namespace hexport
