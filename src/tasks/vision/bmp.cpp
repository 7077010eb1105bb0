#include <array>
#include <bit>
#include <cstring>

#include "core/base/arena.h"
#include "support/common/failure.h"
#include "tasks/vision/codecs.h"

namespace hexport {
namespace {

/// A BMP with Windows' header of 40 bytes, or a later one.
class Bitmap {
 public:
  explicit Bitmap(ByteSpan file) : file_(file), bits_(number(28, 2)) {
    constexpr uint32_t kPlain = 0, kMasked = 3, kMaskedWithAlpha = 6;
    const uint32_t header = number(14), compression = number(30);
    const bool has_masks = compression == kMasked || compression == kMaskedWithAlpha;
    if (header < 40 || (compression != kPlain && !has_masks) || bits_ > 32 ||
        (!std::has_single_bit(bits_) && bits_ != 24))
      fail("the BMP is compressed, or of a rare kind\n  convert it to PNG");
    palette_ = 14 + uint64_t{header};
    if (bits_ == 16) masks_ = {0x7C00, 0x3E0, 0x1F};
    if (has_masks) masks_ = {number(54), number(58), number(62)};
  }

  Image image() const {
    const int64_t width = static_cast<int32_t>(number(18)), rows = static_cast<int32_t>(number(22));
    const int64_t height = std::abs(rows), stride = round_up<int64_t>(width * bits_, 32) / 8, first = number(10);
    check_image_size(width, height);
    number(first + (height - 1) * stride + (width * bits_ - 1) / 8, 1);
    Image image = Image::black(static_cast<int>(width), static_cast<int>(height));
    for (int64_t y = 0; y < height; ++y) {
      const int64_t row = first + (rows < 0 ? y : height - 1 - y) * stride;
      for (int64_t x = 0; x < width; ++x) write_levels(colour_at(row, x), image.pixel(x, y));
    }
    return image;
  }

 private:
  uint32_t number(uint64_t offset, size_t bytes = 4) const {
    if (!fits_within(offset, bytes, file_.size())) fail("the BMP is truncated");
    uint32_t value = 0;
    std::memcpy(&value, file_.data() + offset, bytes);
    return value;
  }

  uint32_t colour_at(int64_t row, int64_t x) const {
    if (bits_ > 8) return number(row + x * bits_ / 8, bits_ / 8);
    const uint64_t index = number(row + x * bits_ / 8, 1) >> (8 - bits_ - x * bits_ % 8) & ((1u << bits_) - 1);
    return number(palette_ + 4 * index, 3);
  }

  void write_levels(uint32_t colour, uint8_t* rgb) const {
    for (const uint32_t mask : masks_)
      *rgb++ = mask == 0 ? 0 : static_cast<uint8_t>(uint64_t{colour & mask} * UINT8_MAX / mask);
  }

  ByteSpan file_;
  uint32_t bits_;
  uint64_t palette_ = 0;
  std::array<uint32_t, Image::kChannels> masks_{0xFF0000, 0xFF00, 0xFF};
};

}  // namespace

StoredImage decode_bmp(ByteSpan file) { return {Bitmap(file).image()}; }

}  // namespace hexport
