#pragma once

#include "core/ops/op.h"

namespace hexport {

/// How a kernel slides over the height and width of a channel-last image.
struct Window {
  Dims strides{1, 1};
  Dims dilations{1, 1};
  Dims pads_before{0, 0};
  Dims pads_after{0, 0};

  void fields(auto& visit) {
    visit("strides", strides), visit("dilations", dilations);
    visit("pads_before", pads_before), visit("pads_after", pads_after);
  }

  constexpr bool valid() const {
    return are_extents(strides, 2, 1) && are_extents(dilations, 2, 1) && are_extents(pads_before, 2, 0) &&
           are_extents(pads_after, 2, 0);
  }

  /// The coordinate on `axis` (0 for height) that a kernel's `tap` reads at `position`. Padding lies outside the image.
  constexpr int64_t source(int axis, int64_t position, int64_t tap) const {
    return position * strides[axis] + tap * dilations[axis] - pads_before[axis];
  }

  /// The rows (0) or the columns (1) from a kernel's first tap to its last.
  constexpr int64_t reach(int axis, const Dims& kernel) const { return (kernel[axis] - 1) * dilations[axis] + 1; }

  /// The height and width of the output, for an image [n, height, width, channels] and a kernel {height, width}.
  constexpr Result<Dims> positions(const Shape& image, const Dims& kernel) const {
    HEXPORT_REQUIRE(image.rank() == 4, "the input must be [batch, height, width, channels]");
    HEXPORT_REQUIRE(valid() && are_extents(kernel, 2, 1), "the window is malformed");
    Dims counts;
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t room = image[axis + 1] + pads_after[axis] - 1 - source(axis, 0, kernel[axis] - 1);
      HEXPORT_REQUIRE(room >= 0, "the kernel is larger than the padded input");
      counts.push_back(room / strides[axis] + 1);
    }
    return counts;
  }
};

}  // namespace hexport
