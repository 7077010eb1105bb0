#pragma once

#include <optional>
#include <string>

#include "core/base/span.h"
#include "tasks/vision/image.h"

namespace hexport {

/// kNv12 is a plane of luma, and then one of blue and red differences in pairs, a pair for each 2x2 pixels.
/// kYuyv and kUyvy have four bytes, in that order, for each two pixels of a row.
enum class PixelFormat : uint8_t { kRgb, kNv12, kBgr, kYuyv, kUyvy };

/// How luma and differences stand for colours. Black is 16 and white 235, or in the full range 0 and 255.
enum class Colours : uint8_t { kBt601, kBt709, kBt601Full, kBt709Full };

/// What a user knows of a camera's frames. Whatever is left out is as ffmpeg writes it, or else as GStreamer does.
struct FrameFormat {
  ImageSize size;
  PixelFormat pixels = PixelFormat::kRgb;
  bool from_gstreamer = false;
  std::optional<size_t> stride;         ///< Bytes from one row to the next, in either plane.
  std::optional<size_t> chroma_offset;  ///< Bytes from the start of the frame to its second plane.
  std::optional<size_t> frame_bytes;    ///< Bytes from one frame to the next.
  std::optional<Colours> colours;
};

/// Turns a camera's raw frames into images.
class FrameDecoder {
 public:
  /// Throws UsageError if rows or planes would overlap.
  explicit FrameDecoder(const FrameFormat& format);

  size_t frame_bytes() const { return frame_bytes_; }

  /// "1280x720 NV12 (BT.709, limited range)".
  std::string describe() const;

  /// `frame` has `frame_bytes`.
  Image decode(ByteSpan frame) const;

 private:
  ImageSize size_;
  PixelFormat pixels_;
  Colours colours_;
  size_t stride_ = 0;
  size_t chroma_stride_ = 0;
  size_t chroma_offset_ = 0;
  size_t frame_bytes_ = 0;
};

}  // namespace hexport
