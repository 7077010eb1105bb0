#include "tasks/vision/image_file.h"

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
  if (format) fail("its format is {}\n  convert it to JPEG or PNG", *format);
  fail("it is not a JPEG or PNG image");
}

}  // namespace

Image read_image(const Path& path) { return decode_image(map_file(path), path.string()); }

Image decode_image(const Bytes& file, std::string_view name) {
  try {
    return upright(decode(file));
  } catch (const Failure& cause) {
    fail("cannot read {}: {}", name, cause.what());
  }
}

bool has_image_extension(const Path& path) {
  const std::string extension = extension_of(path);
  return extension == ".jpg" || extension == ".jpeg" || extension == ".jpe" || extension == ".jfif" ||
         extension == ".png";
}

void write_png(const Path& path, const Image& image) {
  check_image(image);
  write_file(path, encode_png(image));
}

}  // namespace hexport
