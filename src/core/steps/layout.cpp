#include "core/steps/layout.h"

#include "core/steps/tasks.h"

namespace hexport {
namespace {

constexpr int64_t kColours = 3;

/// From three planes, to pixels.
template <class T>
void join_planes(const T* planes, int64_t pixels, T* joined, Parallel& parallel) {
  for_each_range(parallel, pixels, kColours, [=](int64_t first, int64_t count) {
    const T *red = planes + first, *green = red + pixels, *blue = green + pixels;
    T* to = joined + first * kColours;
#pragma GCC unroll 4
    for (size_t i = 0; i < static_cast<size_t>(count); ++i) *to++ = red[i], *to++ = green[i], *to++ = blue[i];
  });
}

}  // namespace

void FastTranspose::run(const Transpose& op, Inputs in, MutableView out, const Workspace& workspace) {
  const int rank = out.rank();
  int kept = 0;
  while (kept < rank && op.order[kept] == kept) ++kept;
  if (kept == rank || out.count() == 0) return op.reference(in, out);
  const int64_t split = op.order[kept];
  const Dims axes = Dims::iota(rank);
  if (op.order != axes.part(0, kept) + axes.part(split, rank) + axes.part(kept, split)) return op.reference(in, out);

  const int64_t rows = in[0].shape.part(kept, split).count(), columns = in[0].shape.part(split, rank).count();
  const bool floats = out.dtype == DType::kF32;
  if (rows == kColours && (floats || size_of(out.dtype) == 1)) {
    for (int64_t start = 0; start < out.count(); start += rows * columns) {
      floats ? join_planes(in[0].as<float>() + start, columns, out.as<float>() + start, workspace.parallel)
             : join_planes(in[0].data + start, columns, out.data + start, workspace.parallel);
    }
    return;
  }
  if (!floats) return op.reference(in, out);
  const int64_t width = round_up(ceil_div(kTaskElements, rows), kPanelColumns), bands = ceil_div(columns, width);
  workspace.parallel.run(out.shape.count_before(kept) * bands, [&](int64_t task, int) {
    const int64_t start = task / bands * rows * columns, column = task % bands * width;
    const Matrix band{in[0].as<float>() + start + column, rows, std::min(width, columns - column), columns, 1};
    workspace.kernels.transpose(band, out.as<float>() + start + column * rows, rows);
  });
}

void FastSlice::run(const Slice& op, Inputs in, MutableView out, const Workspace& workspace) {
  if (op.step != 1 || out.count() == 0) return op.reference(in, out);
  const int64_t rows = out.shape.count_before(op.axis), size = static_cast<int64_t>(out.bytes()) / rows;
  const int64_t row_bytes = static_cast<int64_t>(in[0].bytes()) / rows;
  const std::byte* from = in[0].data + op.start * (size / op.count);
  for_each_range(workspace.parallel, rows, out.count() / rows, [&](int64_t first, int64_t count) {
    workspace.kernels.copy_runs(from + first * row_bytes, row_bytes, out.data + first * size, size, size, count);
  });
}

void FastConcat::run(const Concat& op, Inputs in, MutableView out, const Workspace& workspace) {
  if (out.count() == 0) return;
  const int64_t rows = out.shape.count_before(op.axis);
  const auto row_bytes = static_cast<int64_t>(out.bytes()) / rows;
  for_each_range(workspace.parallel, rows, out.count() / rows, [&](int64_t first, int64_t count) {
    std::byte* to = out.data;
    for (const View& part : in) {
      const auto size = static_cast<int64_t>(part.bytes()) / rows;
      workspace.kernels.copy_runs(part.data + first * size, size, to + first * row_bytes, row_bytes, size, count);
      to += size;
    }
  });
}

}  // namespace hexport
