#include <png.h>

#include <algorithm>

#include "support/common/failure.h"
#include "tasks/vision/codecs.h"

namespace hexport {
namespace {

constexpr std::string_view kXmpKey = "XML:com.adobe.xmp";

/// libpng reports an error by a long jump, which runs no destructors: whatever has one is a member.
class PngDecoder {
 public:
  explicit PngDecoder(ByteSpan file)
      : unread_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up, [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  StoredImage decode(bool as_indices = false) {
    if (info_ == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_)) != 0) fail("the PNG is {}", truncated_ ? "truncated" : "damaged (" + error_ + ")");
    png_set_read_fn(png_, this, read);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours are lower, and have a better message.
    png_read_info(png_, info_);
    check_image_size(png_get_image_width(png_, info_), png_get_image_height(png_, info_));
    const bool has_one_channel = png_get_channels(png_, info_) == 1;
    as_indices&& has_one_channel ? png_set_packing(png_) : convert_to_rgb();
    read_pixels();
    png_read_end(png_, info_);  // Metadata may follow the pixels.
    keep_metadata();
    return std::move(stored_);
  }

 private:
  static void give_up(png_structp png, png_const_charp message) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }

  static void read(png_structp png, png_bytep to, size_t size) {
    PngDecoder& self = *static_cast<PngDecoder*>(png_get_io_ptr(png));
    self.truncated_ = size > self.unread_.size();
    if (self.truncated_) png_longjmp(png, 1);
    std::copy_n(self.unread_.data(), size, reinterpret_cast<std::byte*>(to));
    self.unread_ = self.unread_.subspan(size);
  }

  void convert_to_rgb() {
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
  }

  void read_pixels() {
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);

    Image& image = stored_.image;
    image.width = static_cast<int>(png_get_image_width(png_, info_));
    image.height = static_cast<int>(png_get_image_height(png_, info_));
    const size_t row_size = png_get_rowbytes(png_, info_);
    image.rgb.reserve(row_size * image.height);
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < image.height; ++y) {
        if (pass == 0) image.rgb.resize(row_size * (y + 1));
        png_read_row(png_, &image.rgb[y * row_size], nullptr);
      }
    }
  }

  void keep_metadata() {
    png_bytep exif = nullptr;
    png_uint_32 size = 0;
    if (png_get_eXIf_1(png_, info_, &size, &exif) != 0) stored_.exif.assign(exif, exif + size);
    png_textp texts = nullptr;
    const int count = png_get_text(png_, info_, &texts, nullptr);
    for (const png_text& text : Span<png_text>(texts, count)) {
      if (text.key == kXmpKey) stored_.xmp = text.text;
    }
  }

  ByteSpan unread_;
  bool truncated_ = false;
  std::string error_;
  png_structp png_;
  png_infop info_;
  StoredImage stored_;
};

std::vector<std::byte> encoded(int64_t width, int64_t height, png_uint_32 format, const void* pixels) {
  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(width),
                   .height = static_cast<png_uint_32>(height),
                   .format = format};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::vector<std::byte> file(size);
  if (png_image_write_to_memory(&png, file.data(), &size, 0, pixels, 0, nullptr) == 0)
    fail("cannot encode a PNG: {}", png.message);
  file.resize(size);
  return file;
}

}  // namespace

StoredImage decode_png(ByteSpan file) { return PngDecoder(file).decode(); }

std::pair<StoredImage, bool> decode_png_indices(ByteSpan file) {
  StoredImage stored = PngDecoder(file).decode(/*as_indices=*/true);
  const std::vector<uint8_t> given = std::move(stored.image.rgb);
  stored.image = Image::black(stored.image.width, stored.image.height);
  const size_t bytes = given.size() * Image::kChannels / stored.image.rgb.size();  // Of a pixel.
  for (size_t at = 0; at < stored.image.rgb.size(); ++at)
    stored.image.rgb[at] = given[at / Image::kChannels * bytes + at % Image::kChannels % bytes];
  return {std::move(stored), bytes == 2};
}

std::vector<std::byte> encode_png(const Image& image) {
  return encoded(image.width, image.height, PNG_FORMAT_RGB, image.rgb.data());
}

std::vector<std::byte> encode_grey_png(const Tensor& levels) {
  const bool is_wide = std::ranges::max(levels.values<uint16_t>()) > UINT8_MAX;
  return encoded(levels.shape()[1], levels.shape()[0], is_wide ? PNG_FORMAT_LINEAR_Y : PNG_FORMAT_GRAY,
                 (is_wide ? levels : levels.to(DType::kU8)).bytes().data());
}

}  // namespace hexport
