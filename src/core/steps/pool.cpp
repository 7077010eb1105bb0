#include "core/steps/pool.h"

#include "core/steps/convolution.h"
#include "core/steps/tasks.h"

namespace hexport {
namespace {

/// The pixels of an image that lie under the kernel at one position.
Pixels pixels_under(const Pool& op, const float* image, const Shape& size, int64_t y, int64_t x) {
  const Window& window = op.window;
  const Taps rows(window, 0, y, op.kernel[0], size[1]), columns(window, 1, x, op.kernel[1], size[2]);
  if (rows.count() == 0 || columns.count() == 0) return {image, 0, 0, size[3], 0, 0};
  const int64_t first = window.source(0, y, rows.first) * size[2] + window.source(1, x, columns.first);
  // A dilation larger than the image is never stepped over, and might overflow.
  return {image + first * size[3],
          rows.count(),
          columns.count(),
          size[3],
          std::min(window.dilations[0], size[1]) * size[2] * size[3],
          window.dilations[1] * size[3]};
}

}  // namespace

void FastPool::run(const Pool& op, Inputs in, MutableView out, const Workspace& workspace) {
  if (out.count() == 0) return;
  const int64_t height = out.shape[1], width = out.shape[2], channels = out.shape[3];
  const int64_t image_size = in[0].shape.count_after(0);
  const auto taps = static_cast<float>(op.kernel.count());
  for_each_row(workspace.parallel, {out.shape[0], height, width * channels}, [&](int64_t row) {
    const float* image = in[0].as<float>() + row / height * image_size;
    float* to = out.as<float>() + row * width * channels;
    for (int64_t x = 0, y = row % height; x < width; ++x, to += channels) {
      const Pixels pixels = pixels_under(op, image, in[0].shape, y, x);
      if (op.function == Pool::Function::kMax) {
        workspace.kernels.pool_largest(pixels, to);
      } else {
        const auto inside = static_cast<float>(pixels.rows * pixels.columns);
        workspace.kernels.pool_sum(pixels, op.function == Pool::Function::kMean ? inside : taps, to);
      }
    }
  });
}

void FastReduce::run(const Reduce& op, Inputs in, MutableView out, const Workspace& workspace) {
  constexpr int64_t kLongestSum = 4096;  // In f32, a longer one could drift by more than about 1e-6 of itself.
  using enum Reduce::Function;
  const Shape& shape = in[0].shape;
  const int64_t rows = shape[op.first], columns = shape.part(op.first + 1, op.last + 1).count();
  const int64_t channels = shape.count_after(op.last);
  const bool has_kernel =
      out.dtype == DType::kF32 && (op.function == kSum || op.function == kMean || op.function == kMax);
  if (!has_kernel || in[0].count() == 0 || channels == 1 || std::max(rows, columns) > kLongestSum)
    return op.reference(in, out);

  const int64_t count = rows * columns;
  const int64_t width = round_up(ceil_div(kTaskElements, count), kBlockColumns), bands = ceil_div(channels, width);
  workspace.parallel.run(shape.count_before(op.first) * bands, [&](int64_t task, int) {
    const int64_t image = task / bands, first = task % bands * width;
    const Pixels pixels{in[0].as<float>() + image * count * channels + first,
                        rows,
                        columns,
                        std::min(width, channels - first),
                        columns * channels,
                        channels};
    float* y = out.as<float>() + image * channels + first;
    if (op.function == kMax) return workspace.kernels.pool_largest(pixels, y);
    workspace.kernels.pool_sum(pixels, op.function == kMean ? static_cast<float>(count) : 1, y);
  });
}

}  // namespace hexport
