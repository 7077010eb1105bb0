#pragma once

// What the methods of convolution share. Each takes a Product that lacks only its left side, and the output's shape.

#include "core/kernels/kernels.h"
#include "core/ops/window.h"
#include "core/steps/step.h"

namespace hexport {

struct Convolution {
  Window window;
  Dims kernel;  ///< {height, width}
  int64_t groups;
  View images;

  int64_t channels() const { return images.shape[3] / groups; }
  int64_t depth() const { return saturating_multiply(kernel.count(), channels()); }

  /// The pixel under one tap of the kernel at `position` {image, row, column}, or null in the padding.
  const float* tap(const Dims& position, int64_t row, int64_t column) const {
    const Shape& size = images.shape;
    const int64_t y = window.source(0, position[1], row), x = window.source(1, position[2], column);
    if (y < 0 || y >= size[1] || x < 0 || x >= size[2]) return nullptr;
    return images.as<float>() + ((position[0] * size[1] + y) * size[2] + x) * size[3];
  }
};

/// The taps [first, end) of a kernel that lie inside an image, along one axis.
struct Taps {
  int64_t first = 0, end;

  Taps(const Window& window, int axis, int64_t position, int64_t taps, int64_t pixels) : end(taps) {
    const int64_t start = window.source(axis, position, 0), dilation = window.dilations[axis];
    if (start < 0) first = std::min(ceil_div(-start, dilation), taps);
    if (start + (taps - 1) * dilation >= pixels) end = std::max(ceil_div(pixels - start, dilation), first);
  }

  int64_t count() const { return end - first; }
};

}  // namespace hexport
