#pragma once

#include <optional>
#include <string>

#include "tasks/vision/image.h"

namespace hexport {

/// What precedes the TIFF structure of EXIF data in a JPEG.
inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

/// An image as its file stores it, with the metadata that may say which way is up.
struct StoredImage {
  Image image;
  std::string exif;  ///< Without kExifPrefix.
  std::string xmp;
  std::optional<int> orientation;  ///< As EXIF numbers it, where the format has a field of its own.
};

/// Turns and mirrors the image as a viewer would. Metadata that makes no sense is ignored, as viewers ignore it.
Image upright(StoredImage stored);

}  // namespace hexport
