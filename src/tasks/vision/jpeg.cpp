// clang-format off: libjpeg's headers need <cstdio> first, and then each other in this order.
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <csetjmp>

#include "support/common/failure.h"
#include "tasks/vision/codecs.h"

namespace hexport {
namespace {

/// Encoders write about ten. Each costs a pass over the whole image, however few bytes it takes.
constexpr int kMaxScans = 256;

constexpr int kMetadataMarker = JPEG_APP0 + 1;
constexpr std::string_view kXmpPrefix = "http://ns.adobe.com/xap/1.0/";
constexpr int kInks = 4;

/// Whether libjpeg, which carries on after a warning, would be making pixels up. Its other warnings are about quirks
/// that real cameras have.
bool loses_pixels(int warning) {
  return warning == JWRN_JPEG_EOF || warning == JWRN_HIT_MARKER || warning == JWRN_HUFF_BAD_CODE ||
         warning == JWRN_ARITH_BAD_CODE || warning == JWRN_MUST_RESYNC || warning == JWRN_BOGUS_PROGRESSION;
}

/// Files store inks inverted, as Photoshop began to: 255 is none.
void inks_to_rgb(const uint8_t* inks, int width, uint8_t* rgb) {
  for (int x = 0; x < width; ++x, inks += kInks) {
    for (int channel = 0; channel < Image::kChannels; ++channel) *rgb++ = (inks[channel] * inks[3] + 127) / 255;
  }
}

/// libjpeg reports an error by a long jump, which runs no destructors: whatever has one is a member.
class JpegDecoder {
 public:
  JpegDecoder() {
    jpeg_.client_data = this;
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = give_up;
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      if (level < 0 && loses_pixels(jpeg->err->msg_code)) give_up(jpeg);
    };
    progress_.progress_monitor = [](j_common_ptr jpeg) {
      if (static_cast<JpegDecoder*>(jpeg->client_data)->has_too_many_scans()) give_up(jpeg);
    };
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  StoredImage decode(ByteSpan file) {
    if (setjmp(on_error_) != 0) fail_with_cause();
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&jpeg_, kMetadataMarker, UINT16_MAX);
    jpeg_read_header(&jpeg_, TRUE);
    check_image_size(jpeg_.image_width, jpeg_.image_height);
    keep_metadata();
    read_pixels();
    return std::move(stored_);
  }

 private:
  [[noreturn]] static void give_up(j_common_ptr jpeg) {
    std::longjmp(static_cast<JpegDecoder*>(jpeg->client_data)->on_error_, 1);
  }

  bool has_too_many_scans() const { return jpeg_.input_scan_number > kMaxScans; }

  [[noreturn]] void fail_with_cause() {
    if (has_too_many_scans()) fail("the JPEG exceeds the limit of {} scans", kMaxScans);
    if (errors_.msg_code == JWRN_JPEG_EOF) fail("the JPEG is truncated");
    char message[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), message);
    fail("the JPEG is damaged or of a rare kind ({})", message);
  }

  void keep_metadata() {
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(kExifPrefix)) stored_.exif += data.substr(kExifPrefix.size());
      if (data.starts_with(kXmpPrefix)) stored_.xmp = data;
    }
  }

  void read_pixels() {
    const bool has_inks = jpeg_.num_components == kInks;
    jpeg_.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(&jpeg_);
    Image& image = stored_.image;
    image.width = static_cast<int>(jpeg_.output_width);
    image.height = static_cast<int>(jpeg_.output_height);
    const size_t row_size = image.width * Image::kChannels;
    image.rgb.reserve(row_size * image.height);
    inks_.resize(image.width * kInks);
    for (int y = 0; y < image.height; ++y) {
      image.rgb.resize(row_size * (y + 1));
      JSAMPROW row = has_inks ? inks_.data() : image.pixel(0, y);
      jpeg_read_scanlines(&jpeg_, &row, 1);
      if (has_inks) inks_to_rgb(row, image.width, image.pixel(0, y));
    }
  }

  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {};
  std::jmp_buf on_error_ = {};
  std::vector<uint8_t> inks_;
  StoredImage stored_;
};

}  // namespace

StoredImage decode_jpeg(ByteSpan file) { return JpegDecoder().decode(file); }

}  // namespace hexport
