#pragma once

#include <array>
#include <string_view>

#include "tasks/vision/image.h"

namespace hexport {

using Rgb = std::array<uint8_t, Image::kChannels>;

/// Draws on an image. What falls outside it is left out.
class Canvas {
 public:
  /// Lines and letters grow with the image.
  explicit Canvas(Image& image);

  /// The width of a letter's stroke.
  int unit() const { return unit_; }

  void fill(int left, int top, int right, int bottom, Rgb colour);

  /// A line of text on a ground of this colour, moved to fit the image. The font has only ASCII.
  void tag(int left, int top, std::string_view text, Rgb ground);
  int tag_height() const;

 private:
  Image& image_;
  int unit_;
};

}  // namespace hexport
