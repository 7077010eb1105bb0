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

  StoredImage decode() {
    if (info_ == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_)) != 0) fail("the PNG is {}", truncated_ ? "truncated" : "damaged (" + error_ + ")");
    png_set_read_fn(png_, this, read);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours are lower, and have a better message.
    png_read_info(png_, info_);
    check_image_size(png_get_image_width(png_, info_), png_get_image_height(png_, info_));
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

  void read_pixels() {
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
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
        png_read_row(png_, image.pixel(0, y), nullptr);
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

}  // namespace

StoredImage decode_png(ByteSpan file) { return PngDecoder(file).decode(); }

std::vector<std::byte> encode_png(const Image& image) {
  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(image.width),
                   .height = static_cast<png_uint_32>(image.height),
                   .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::vector<std::byte> file(size);
  if (png_image_write_to_memory(&png, file.data(), &size, 0, image.rgb.data(), 0, nullptr) == 0) {
    fail("cannot encode a PNG: {}", png.message);
  }
  file.resize(size);
  return file;
}

}  // namespace hexport
