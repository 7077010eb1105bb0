#include "core/steps/gatherer.h"

#include <cstring>

namespace hexport {

Gatherer::Gatherer(const Convolution& conv, const PatchSource& source, int64_t group, int64_t stride,
                   const Kernels& kernels)
    : conv_(conv),
      kernels_(kernels),
      source_(source),
      tap_bytes_(conv.channels() * source.element_bytes),
      group_offset_(group * tap_bytes_),
      stride_(stride) {}

void Gatherer::gather(int64_t first, int64_t count, int64_t width, std::byte* to) const {
  for (int64_t y = first / width, x = first % width; count > 0;) {
    const int64_t run = gather_run(y, x, std::min(count, width - x), to);
    count -= run;
    to += run * stride_;
    x += run;
    if (x == width) x = 0, ++y;
  }
}

/// Gathers one patch that overhangs a side of the image, or up to `most` that do not. Returns how many.
int64_t Gatherer::gather_run(int64_t y, int64_t x, int64_t most, std::byte* to) const {
  const Window& window = conv_.window;
  const int64_t width = conv_.images.shape[2], taps = conv_.kernel[1], pixel_bytes = tap_bytes_ * conv_.groups;
  const Taps rows(window, 0, y, conv_.kernel[0], conv_.images.shape[1]), columns(window, 1, x, taps, width);
  const bool overhangs = columns.count() < taps;
  const int64_t count =
      overhangs ? 1 : std::min(most, ceil_div(width - window.source(1, x, taps - 1), window.strides[1]));
  if (overhangs || rows.count() < conv_.kernel[0]) fill_with_padding(count, to);

  const int64_t at_once = conv_.groups == 1 && window.dilations[1] == 1 ? columns.count() : 1;
  const int64_t step = count > 1 ? window.strides[1] * pixel_bytes : 0;
  for (int64_t row = rows.first; row < rows.end; ++row) {
    for (int64_t column = columns.first; column < columns.end; column += at_once) {
      const int64_t pixel = window.source(0, y, row) * width + window.source(1, x, column);
      kernels_.copy_runs(source_.data + group_offset_ + pixel * pixel_bytes, step,
                         to + (row * taps + column) * tap_bytes_, stride_, at_once * tap_bytes_, count);
    }
  }
  if (source_.scale) end_rows(count, to);
  return count;
}

void Gatherer::fill_with_padding(int64_t count, std::byte* to) const {
  if (source_.padding == nullptr) {
    std::memset(to, source_.scale ? static_cast<int>(source_.scale->zero) : 0, count * stride_);
    return;
  }
  for (; count > 0; --count, to += stride_)
    kernels_.copy_runs(source_.padding + group_offset_, 0, to, tap_bytes_, tap_bytes_, conv_.kernel.count());
}

/// Writes what follows the codes of quantized rows.
void Gatherer::end_rows(int64_t count, std::byte* to) const {
  std::byte ending[kInt8DepthMultiple + sizeof(RowScale)]{};
  const int64_t depth = conv_.depth(), size = quantized_row_bytes(depth) - depth;
  std::memcpy(ending + size - sizeof(RowScale), &*source_.scale, sizeof(RowScale));
  kernels_.copy_runs(ending, 0, to + depth, stride_, size, count);
}

}  // namespace hexport
