#pragma once

#include <algorithm>

#include "core/ops/op.h"

namespace hexport {

/// Resamples the height and width of x [n, height, width, channels].
struct Resize {
  static constexpr OpId kId{15};
  static constexpr const char* kName = "Resize";
  static constexpr int kTraits = kStaysInRange;

  /// kNearest takes the pixel at or before the coordinate: any other rounding goes into the origin.
  enum class Filter : uint8_t { kNearest, kLinear, kCubic, kCount };

  /// Output pixel i lies at origin + i * step in the input, whose pixels lie at 0, 1, 2...
  struct Axis {
    int64_t size = 1;
    float origin = 0;
    float step = 1;

    /// Where an output pixel lies in an input of this extent, or else the nearer edge.
    constexpr double source(int64_t index, int64_t extent) const {
      return std::clamp(origin + static_cast<double>(index) * step, 0.0, static_cast<double>(extent - 1));
    }

    /// The two images' outer edges meet, as with PyTorch's align_corners=False.
    static constexpr Axis half_pixel(int64_t from, int64_t to) {
      const double step = static_cast<double>(from) / static_cast<double>(to);
      return {to, static_cast<float>(step / 2 - 0.5), static_cast<float>(step)};
    }
  };

  Axis height;
  Axis width;
  Filter filter = Filter::kLinear;
  float cubic_a = -0.75f;        ///< Keys' parameter: -0.75 in OpenCV and PyTorch, -0.5 in PIL.
  bool antialias = false;        ///< Widen the filter by the step when shrinking.
  bool exclude_outside = false;  ///< Leave out what lies beyond the edge, instead of repeating the edge.

  void fields(auto& visit) {
    visit("height", height.size), visit("y_origin", height.origin), visit("y_step", height.step);
    visit("width", width.size), visit("x_origin", width.origin), visit("x_step", width.step);
    visit("filter", filter), visit("cubic_a", cubic_a);
    visit("antialias", antialias), visit("exclude_outside", exclude_outside);
  }
  Result<Type> infer(Inputs in) const;
  void reference(Inputs in, MutableView out) const;
};

const char* name_of(Resize::Filter filter);

}  // namespace hexport
