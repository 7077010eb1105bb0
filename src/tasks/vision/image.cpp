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

Image side_by_side(const Image& left, const Image& right) {
  Image both = Image::black(left.width + right.width, left.height);
  for (int y = 0; y < both.height; ++y) {
    std::copy(left.pixel(0, y), left.pixel(left.width, y), both.pixel(0, y));
    std::copy(right.pixel(0, y), right.pixel(right.width, y), both.pixel(left.width, y));
  }
  return both;
}

}  // namespace hexport
