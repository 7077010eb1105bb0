#include "tasks/vision/image.h"

#include "support/common/failure.h"

namespace hexport {

void check_image_size(int64_t width, int64_t height) {
  if (width < 1 || height < 1) fail("an image of {}x{} has no pixels", width, height);
  if (std::max(width, height) > kMaxImageSide || width * height > kMaxImagePixels) {
    fail("{}x{} exceeds the limit of {} pixels, or {} a side\n  scale the image down", width, height, kMaxImagePixels,
         kMaxImageSide);
  }
}

void check_image(const Image& image) {
  check_image_size(image.width, image.height);
  const int64_t needed = int64_t{image.width} * image.height * Image::kChannels;
  if (std::ssize(image.rgb) != needed) {
    fail("an image of {}x{} needs {} bytes, not {}", image.width, image.height, needed, image.rgb.size());
  }
}

}  // namespace hexport
