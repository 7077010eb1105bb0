#pragma once

#include "core/steps/convolution.h"
#include "core/steps/tasks.h"

namespace hexport {

/// Calls `visit(pixels, to)` for each pixel of a pool's result, with those of the image that lie under the kernel.
template <class T, class Visit>
void for_each_window(const Window& window, const Dims& kernel, const View& images, MutableView out, Parallel& parallel,
                     const Visit& visit) {
  const Shape& size = images.shape;
  const int64_t height = out.shape[1], width = out.shape[2], channels = size[3];
  // A dilation larger than the image is never stepped over, and might overflow.
  const int64_t row_stride = std::min(window.dilations[0], size[1]) * size[2] * channels;
  for_each_row(parallel, {size[0], height, width * channels}, [&](int64_t row) {
    const T* image = reinterpret_cast<const T*>(images.data) + row / height * size.count_after(0);
    T* to = reinterpret_cast<T*>(out.data) + row * width * channels;
    const int64_t y = row % height;
    const Taps rows(window, 0, y, kernel[0], size[1]);
    for (int64_t x = 0; x < width; ++x, to += channels) {
      const Taps columns(window, 1, x, kernel[1], size[2]);
      PixelsOf<T> pixels{image, 0, 0, channels, row_stride, window.dilations[1] * channels};
      if (rows.count() > 0 && columns.count() > 0) {
        pixels.data += (window.source(0, y, rows.first) * size[2] + window.source(1, x, columns.first)) * channels;
        pixels.rows = rows.count();
        pixels.columns = columns.count();
      }
      visit(pixels, to);
    }
  });
}

}  // namespace hexport
