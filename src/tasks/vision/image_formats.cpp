#include "tasks/vision/image_formats.h"

#include <algorithm>

#include "support/common/failure.h"
#include "tasks/vision/image_file.h"

namespace hexport {
namespace {

using namespace std::string_view_literals;

struct FormatMark {
  const char* format;
  size_t offset;
  std::string_view bytes;
};

/// What hexport reads, and what people have in its place, often under the same names.
constexpr FormatMark kFormatMarks[] = {
    {"JPEG", 0, "\xFF\xD8\xFF"},
    {"PNG", 0, "\x89PNG"},
    {"WebP", 8, "WEBP"},
    {"HEIC", 4, "ftyphei"},
    {"HEIC", 4, "ftypmif1"},
    {"AVIF", 4, "ftypavi"},
    {"GIF", 0, "GIF8"},
    {"TIFF", 0, "II*\0"sv},
    {"TIFF", 0, "MM\0*"sv},
    {"BMP", 0, "BM"},
    {"JPEG XL", 4, "JXL "},
    {"JPEG XL", 0, "\xFF\n"},
    {"JPEG 2000", 4, "jP  "},
    {"PDF", 0, "%PDF"},
    {"TIFF", 0, "II+\0"sv},
    {"TIFF", 0, "MM\0+"sv},
    {"PPM", 0, "P2"},
    {"PPM", 0, "P3"},
    {"PPM", 0, "P5"},
    {"PPM", 0, "P6"},
};

// clang-format off
constexpr std::string_view kOtherPhotoExtensions[] = {
    ".avif", ".dcm", ".exr", ".gif", ".hdr", ".heic", ".heif", ".hif", ".j2k", ".jp2", ".jxl", ".jxr",
    ".pam", ".pbm", ".pcx", ".pfm", ".psd", ".qoi", ".tga",
    // What cameras call raw, and bare frames.
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos", ".mrw", ".nef",
    ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f", ".bgr", ".nv12", ".rgb", ".yuv"};
// clang-format on

/// Some marks are short enough to begin a text.
constexpr std::string_view kDocumentExtensions[] = {".csv", ".json", ".md", ".pdf", ".txt"};

}  // namespace

std::optional<std::string_view> image_format_of(std::string_view content) {
  for (const auto& [format, offset, bytes] : kFormatMarks) {
    if (content.size() > offset && content.substr(offset).starts_with(bytes)) return format;
  }
  return std::nullopt;
}

bool has_other_photo_extension(const Path& path) {
  return std::ranges::count(kOtherPhotoExtensions, extension_of(path)) != 0;
}

bool is_any_photo(const Path& path) {
  const std::string extension = extension_of(path);
  if (has_image_extension(path) || has_other_photo_extension(path)) return true;
  if (std::ranges::count(kDocumentExtensions, extension) != 0) return false;
  try {
    return image_format_of(map_file(path).text()).has_value();
  } catch (const Failure&) {
    return false;
  }
}

}  // namespace hexport
