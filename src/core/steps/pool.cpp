#include "core/steps/pool.h"

#include "core/steps/pool_windows.h"

namespace hexport {

void FastPool::run(const Pool& op, Inputs in, MutableView out, const Workspace& workspace) {
  if (out.count() == 0) return;
  for_each_window<float>(op.window, op.kernel, in[0], out, workspace.parallel, [&](const Pixels& pixels, float* to) {
    if (op.function == Pool::Function::kMax) return workspace.kernels.pool_largest(pixels, to);
    const int64_t count = op.function == Pool::Function::kMean ? pixels.rows * pixels.columns : op.kernel.count();
    workspace.kernels.pool_sum(pixels, static_cast<float>(count), to);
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
