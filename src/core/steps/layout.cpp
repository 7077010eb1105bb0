#include "core/steps/layout.h"

#include "core/steps/tasks.h"

namespace hexport {

void FastTranspose::run(const Transpose& op, Inputs in, MutableView out, const Workspace& workspace) {
  const int rank = out.rank();
  int kept = 0;
  while (kept < rank && op.order[kept] == kept) ++kept;
  if (kept == rank || out.dtype != DType::kF32 || out.count() == 0) return op.reference(in, out);
  const int64_t split = op.order[kept];
  const Dims axes = Dims::iota(rank);
  if (op.order != axes.part(0, kept) + axes.part(split, rank) + axes.part(kept, split)) return op.reference(in, out);

  const int64_t rows = in[0].shape.part(kept, split).count(), columns = in[0].shape.part(split, rank).count();
  const int64_t width = round_up(ceil_div(kTaskElements, rows), kPanelColumns), bands = ceil_div(columns, width);
  workspace.parallel.run(out.shape.count_before(kept) * bands, [&](int64_t task, int) {
    const int64_t start = task / bands * rows * columns, column = task % bands * width;
    const Matrix band{in[0].as<float>() + start + column, rows, std::min(width, columns - column), columns, 1};
    workspace.kernels.transpose(band, out.as<float>() + start + column * rows, rows);
  });
}

void FastConcat::run(const Concat& op, Inputs in, MutableView out, const Workspace& workspace) {
  if (out.count() == 0) return;
  const int64_t rows = out.shape.count_before(op.axis);
  const size_t row_bytes = out.bytes() / rows;
  for_each_range(workspace.parallel, rows, out.count() / rows, [&](int64_t first, int64_t count) {
    std::byte* to = out.data;
    for (const View& part : in) {
      const size_t size = part.bytes() / rows;
      for (int64_t row = first; row < first + count; ++row)
        std::copy_n(part.data + row * size, size, to + row * row_bytes);
      to += size;
    }
  });
}

}  // namespace hexport
