#include "tasks/vision/image_file.h"

#include <algorithm>

#include "support/common/failure.h"
#include "tasks/vision/codecs.h"
#include "tasks/vision/image_formats.h"

namespace hexport {
namespace {

StoredImage decode(const Bytes& file) {
  if (file.size() == 0) fail("the file is empty");
  const std::optional<std::string_view> format = image_format_of(file.text());
  if (format == "JPEG") return decode_jpeg(file.span());
  if (format == "PNG") return decode_png(file.span());
  if (format == "WebP") return decode_webp(file.span());
  if (format == "TIFF") return decode_tiff(file.span());
  if (format == "BMP") return decode_bmp(file.span());
  if (format == "PPM") return decode_pnm(file.text());
  if (format) fail("its format is {}\n  convert it to JPEG or PNG", *format);
  fail("it is not a photo in any of these formats: {}", kPhotoFormats);
}

}  // namespace

Image read_image(const Path& path) {
  const Bytes file = map_file(path);
  // Most cameras' raw files are TIFFs, whose first image is only a thumbnail.
  if (image_format_of(file.text()) == "TIFF" && has_other_photo_extension(path))
    fail("cannot read {}: it is a camera's raw file\n  convert it to JPEG or PNG", path.string());
  return decode_image(file, path.string());
}

Image decode_image(const Bytes& file, std::string_view name) {
  try {
    return upright(decode(file));
  } catch (const Failure& cause) {
    fail("cannot read {}: {}", name, cause.what());
  }
}

bool has_image_extension(const Path& path) {
  constexpr std::string_view kExtensions[] = {".bmp", ".dib", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm",
                                              ".png", ".pnm", ".ppm",  ".tif", ".tiff", ".webp"};
  return std::ranges::count(kExtensions, extension_of(path)) > 0;
}

void write_png(const Path& path, const Image& image) {
  check_image(image);
  write_file(path, encode_png(image));
}

}  // namespace hexport
