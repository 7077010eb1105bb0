#include "tasks/vision/orientation.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>
#include <optional>

namespace hexport {
namespace {

struct Turn {
  bool transpose;
  bool mirror_x;  // Of the stored image.
  bool mirror_y;
};

/// For EXIF's orientations 2 to 8. The first is upright already.
constexpr int kFirstTurned = 2;
constexpr Turn kTurns[] = {{false, true, false}, {false, true, true}, {false, false, true}, {true, false, false},
                           {true, false, true},  {true, true, true},  {true, true, false}};

std::optional<int> exif_orientation(const std::string& exif) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(exif_data_new(), exif_data_unref);
  if (!data) throw std::bad_alloc();
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);  // Or it would invent missing tags.
  const std::string block = std::string(kExifPrefix) + exif;
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(block.data()), block.size());

  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->size < exif_format_get_size(entry->format)) return std::nullopt;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  if (entry->format == EXIF_FORMAT_SHORT) return exif_get_short(entry->data, order);
  if (entry->format == EXIF_FORMAT_LONG) return exif_get_slong(entry->data, order);  // Wrong, but some phones do it.
  return std::nullopt;
}

int xmp_orientation(std::string_view xmp) {
  for (const std::string_view lead : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const size_t at = xmp.find(lead);
    if (at != std::string_view::npos && at + lead.size() < xmp.size()) return xmp[at + lead.size()] - '0';
  }
  return 1;
}

Image turned(const Image& stored, Turn turn) {
  Image image = turn.transpose ? Image::black(stored.height, stored.width) : Image::black(stored.width, stored.height);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const int from_x = turn.transpose ? y : x;
      const int from_y = turn.transpose ? x : y;
      const uint8_t* from = stored.pixel(turn.mirror_x ? stored.width - 1 - from_x : from_x,
                                         turn.mirror_y ? stored.height - 1 - from_y : from_y);
      std::copy_n(from, Image::kChannels, image.pixel(x, y));
    }
  }
  return image;
}

}  // namespace

Image upright(StoredImage stored) {
  const int orientation =
      stored.orientation.value_or(exif_orientation(stored.exif).value_or(xmp_orientation(stored.xmp)));
  if (orientation < kFirstTurned || orientation >= kFirstTurned + std::ssize(kTurns)) return std::move(stored.image);
  return turned(stored.image, kTurns[orientation - kFirstTurned]);
}

}  // namespace hexport
