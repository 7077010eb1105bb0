#pragma once

#include <vector>

#include "tasks/vision/preprocess.h"

namespace hexport {

/// What becomes of one axis of an image: it is resized to `resized` pixels, and then cropped or padded with black,
/// about its centre, to `kept`.
struct AxisPlan {
  int64_t resized = 0;
  int kept = 0;
  bool rounds_to_even = false;  ///< What becomes of a margin of half a pixel. Otherwise it is dropped.

  /// The resized pixel that is the first to be kept. It is negative when padding.
  int64_t offset() const { return (resized - kept) / 2 + (rounds_to_even && (resized - kept) % 4 == 3 ? 1 : 0); }

  bool leaves_alone(int side) const { return resized == side && kept == side; }
};

enum class Levels : uint8_t {
  kWhole,       ///< Rounded and clamped to 0...255 after each axis, as for an eight-bit image.
  kFractional,  ///< Left as they come.
};

/// Resizes with antialiasing, as torchvision does. Gives interleaved RGB levels, [y.kept, x.kept, 3]. Only the pixels
/// that are kept cost time or memory.
std::vector<float> resample(const Image& image, AxisPlan x, AxisPlan y, Filter filter, Levels levels);

Image resize(const Image& image, AxisPlan x, AxisPlan y, Filter filter);

/// As YOLO is trained: resized as by OpenCV, bilinearly and without antialiasing, and padded with grey.
Image letterbox(const Image& image, AxisPlan x, AxisPlan y);

/// Resizes as Pillow 13 does, whose finer weights now and then give another level than torchvision's.
Image resize_as_pillow(const Image& image, ImageSize size, Filter filter);

}  // namespace hexport
