#include "tasks/vision/frame.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/arena.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// Five times an 8K frame of RGB. Several frames are in memory at once.
constexpr size_t kMaxFrameBytes = size_t{1} << 29;

/// GStreamer pads each row to a multiple of this.
constexpr size_t kGstreamerRowAlignment = 4;

/// Where its caps do not say, GStreamer takes video of more rows than PAL's for BT.709.
constexpr int kStandardDefinitionRows = 576;

/// What the user gave for a distance in bytes, or else the usual.
size_t distance(const char* flag, std::optional<size_t> given, size_t least, size_t usual) {
  const size_t bytes = given.value_or(usual);
  if (bytes >= least && bytes <= kMaxFrameBytes) return bytes;
  throw UsageError(
      fmt::format("{} is {}, but for these frames must be from {} to {}", flag, bytes, least, kMaxFrameBytes));
}

bool is_bt601(Colours colours) { return colours == Colours::kBt601 || colours == Colours::kBt601Full; }

bool is_full_range(Colours colours) { return colours == Colours::kBt601Full || colours == Colours::kBt709Full; }

constexpr const char* kFormatNames[] = {"RGB", "NV12", "BGR", "YUYV", "UYVY"};

bool has_rgb(PixelFormat pixels) { return pixels == PixelFormat::kRgb || pixels == PixelFormat::kBgr; }

size_t row_bytes(PixelFormat pixels, size_t width) {
  return has_rgb(pixels)                ? width * Image::kChannels
         : pixels == PixelFormat::kNv12 ? width
                                        : 2 * round_up(width, size_t{2});
}

/// Converts rows of luma and differences in 16-bit fixed point, in which every CPU's vectors can do it eight pixels at
/// a time.
class YuvConverter {
 public:
  YuvConverter(Colours colours, size_t width)
      : width_(width),
        black_(is_full_range(colours) ? 0 : 16),
        tints_(round_up(width, size_t{2}) * Image::kChannels),
        wide_(width) {
    // The shares of red and blue in luma, from ITU-R BT.601 and BT.709.
    const auto [red, blue] = is_bt601(colours) ? std::pair(0.299, 0.114) : std::pair(0.2126, 0.0722);
    const bool full_range = is_full_range(colours);
    const double chroma_gain = full_range ? 1 : 255.0 / 224, green = 1 - red - blue;
    luma_gain_ = factor(full_range ? 1 : 255.0 / 219);
    red_by_v_ = factor(chroma_gain * 2 * (1 - red));
    blue_by_u_ = factor(chroma_gain * 2 * (1 - blue));
    green_by_v_ = factor(chroma_gain * -2 * (1 - red) * red / green);
    green_by_u_ = factor(chroma_gain * -2 * (1 - blue) * blue / green);
  }

  /// Works out what a row of chroma adds to each channel of the rows of pixels that share it.
  void set_chroma(const uint8_t* __restrict pairs) {
    const size_t padded = tints_.size() / Image::kChannels;
    int16_t* __restrict const tints = tints_.data();
    for (size_t x = 0; x < padded; x += 2) {
      const int u = pairs[x] - kNoChroma, v = pairs[x + 1] - kNoChroma;
      tints[x] = tints[x + 1] = times(v, red_by_v_);
      tints[padded + x] = tints[padded + x + 1] = static_cast<int16_t>(times(u, green_by_u_) + times(v, green_by_v_));
      tints[2 * padded + x] = tints[2 * padded + x + 1] = times(u, blue_by_u_);
    }
  }

  /// SSE2 cannot store in threes, so the vectors make pixels of four bytes, and each then overwrites the last's fourth.
  void convert(const uint8_t* luma, uint8_t* rgb) {
    make_wide_pixels(luma, wide_.data());
    const uint32_t* const wide = wide_.data();
    const size_t last = width_ - 1;
    for (size_t x = 0; x < last; ++x) std::memcpy(rgb + x * Image::kChannels, wide + x, sizeof *wide);
    std::memcpy(rgb + last * Image::kChannels, wide + last, Image::kChannels);
  }

 private:
  static constexpr int kNoChroma = 128;

  // A level of up to 255 has room for 7 more bits, and a factor below 4 for 13. The upper half of their product
  // keeps 4.
  static constexpr int kLevelShift = 7, kFactorShift = 13, kFraction = kLevelShift + kFactorShift - 16;

  /// Half a level, and one step more for what the products' truncation loses on average.
  static constexpr int kRounding = (1 << (kFraction - 1)) + 1;

  static int16_t factor(double value) { return static_cast<int16_t>(std::lround(std::ldexp(value, kFactorShift))); }
  static int16_t times(int level, int16_t factor) {
    return static_cast<int16_t>(static_cast<int16_t>(level << kLevelShift) * factor >> 16);
  }

  void make_wide_pixels(const uint8_t* __restrict luma, uint32_t* __restrict wide) const {
    const size_t width = width_, padded = tints_.size() / Image::kChannels;
    for (size_t x = 0; x < width; ++x) {
      const auto grey = static_cast<int16_t>(times(luma[x] - black_, luma_gain_) + kRounding);
      const auto level = [&](size_t channel) {
        const auto sum = static_cast<int16_t>(grey + tints_[channel * padded + x]);
        return std::min<int16_t>(std::max<int16_t>(static_cast<int16_t>(sum >> kFraction), 0), UINT8_MAX);
      };
      wide[x] = static_cast<uint16_t>(level(0) | level(1) << 8) | static_cast<uint32_t>(level(2)) << 16;
    }
  }

  size_t width_;
  int16_t black_;
  int16_t luma_gain_, red_by_v_, blue_by_u_, green_by_v_, green_by_u_;
  std::vector<int16_t> tints_;  // A plane for each channel.
  std::vector<uint32_t> wide_;
};

}  // namespace

FrameDecoder::FrameDecoder(const FrameFormat& format)
    : size_(format.size),
      pixels_(format.pixels),
      colours_(format.colours.value_or(
          format.from_gstreamer && size_.height > kStandardDefinitionRows ? Colours::kBt709 : Colours::kBt601)) {
  check_image_size(size_.width, size_.height);
  const size_t width = size_.width, height = size_.height;
  const size_t alignment = format.from_gstreamer ? kGstreamerRowAlignment : 1;
  const size_t row = row_bytes(pixels_, width);
  stride_ = distance("--stride", format.stride, row, round_up(row, alignment));
  size_t end = stride_ * height;
  if (pixels_ == PixelFormat::kNv12) {
    const size_t chroma_rows = ceil_div(height, size_t{2});
    chroma_stride_ = std::max(stride_, round_up(width, size_t{2}));  // A last, odd column has a whole pair.
    chroma_offset_ =
        distance("--chroma-offset", format.chroma_offset, end, format.from_gstreamer ? stride_ * 2 * chroma_rows : end);
    end = chroma_offset_ + chroma_stride_ * chroma_rows;
  } else if (format.chroma_offset || (format.colours && has_rgb(pixels_))) {
    throw UsageError(fmt::format("{} frames have no {}\n  give their --format, such as nv12",
                                 kFormatNames[static_cast<size_t>(pixels_)],
                                 format.chroma_offset ? "second plane for --chroma-offset" : "--colours"));
  }
  frame_bytes_ = distance("--frame-bytes", format.frame_bytes, end, end);
}

std::string FrameDecoder::describe() const {
  std::string kind = fmt::format("{}x{} {}", size_.width, size_.height, kFormatNames[static_cast<size_t>(pixels_)]);
  if (has_rgb(pixels_)) return kind;
  return fmt::format("{} ({}, {} range)", kind, is_bt601(colours_) ? "BT.601" : "BT.709",
                     is_full_range(colours_) ? "full" : "limited");
}

Image FrameDecoder::decode(ByteSpan frame) const {
  const auto* const bytes = reinterpret_cast<const uint8_t*>(frame.data());
  Image image = Image::black(size_.width, size_.height);
  if (has_rgb(pixels_)) {
    for (int y = 0; y < image.height; ++y)
      std::copy_n(bytes + y * stride_, image.width * Image::kChannels, image.pixel(0, y));
    for (size_t at = 0; pixels_ == PixelFormat::kBgr && at < image.rgb.size(); at += Image::kChannels)
      std::swap(image.rgb[at], image.rgb[at + 2]);
    return image;
  }
  YuvConverter converter(colours_, image.width);
  if (pixels_ == PixelFormat::kNv12) {
    for (int y = 0; y < image.height; ++y) {
      if (y % 2 == 0) converter.set_chroma(bytes + chroma_offset_ + y / 2 * chroma_stride_);
      converter.convert(bytes + y * stride_, image.pixel(0, y));
    }
    return image;
  }
  std::vector<uint8_t> luma(row_bytes(pixels_, image.width) / 2), chroma(luma.size());
  const size_t first_luma = pixels_ == PixelFormat::kUyvy ? 1 : 0;
  for (int y = 0; y < image.height; ++y) {
    const uint8_t* const row = bytes + y * stride_;
    for (size_t x = 0; x < luma.size(); ++x) luma[x] = row[2 * x + first_luma], chroma[x] = row[2 * x + 1 - first_luma];
    converter.set_chroma(chroma.data());
    converter.convert(luma.data(), image.pixel(0, y));
  }
  return image;
}

}  // namespace hexport
