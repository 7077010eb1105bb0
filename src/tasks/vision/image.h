#pragma once

#include <cstdint>
#include <vector>

namespace hexport {

/// Above the 200 megapixels of the largest phone cameras. Decoded, that many take 805 MB.
inline constexpr int64_t kMaxImagePixels = int64_t{1} << 28;

/// The most that a JPEG can state. It bounds the cost of resizing a sliver.
inline constexpr int kMaxImageSide = 65535;

struct ImageSize {
  int width = 0;
  int height = 0;

  friend bool operator==(ImageSize, ImageSize) = default;
};

/// Eight-bit red, green and blue, interleaved, row by row from the top.
struct Image {
  static constexpr int kChannels = 3;

  int width = 0;
  int height = 0;
  std::vector<uint8_t> rgb;

  static Image black(int width, int height) {
    return {width, height, std::vector<uint8_t>(int64_t{width} * height * kChannels)};
  }

  ImageSize size() const { return {width, height}; }

  const uint8_t* pixel(int64_t x, int64_t y) const { return rgb.data() + (y * width + x) * kChannels; }
  uint8_t* pixel(int64_t x, int64_t y) { return rgb.data() + (y * width + x) * kChannels; }
};

/// Fails if the size is empty or past the limits.
void check_image_size(int64_t width, int64_t height);

/// Fails unless the image has an allowed size, and the bytes for it.
void check_image(const Image& image);

/// Of two images of one height.
Image side_by_side(const Image& left, const Image& right);

}  // namespace hexport
