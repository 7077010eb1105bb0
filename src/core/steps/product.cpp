#include "core/steps/product.h"

#include "core/ops/indexing.h"
#include "core/steps/tasks.h"

namespace hexport {
namespace {

struct PackedBlock {
  float* panels;
  PackedBlock(Arena& arena, int64_t depth) : panels(arena.take<float>(depth * kBlockColumns)) {}
};

Product dense_product(const float* left, int64_t depth, int64_t columns, float* out) {
  return {.words = depth,
          .left = reinterpret_cast<const std::byte*>(left),
          .left_stride_bytes = depth * kWordBytes,
          .out = out,
          .out_stride = columns};
}

Shape batch_of(const Type& matrices) { return matrices.shape.part(0, matrices.rank() - 2); }

}  // namespace

Product restrict_output(const Product& whole, const Region& region) {
  Product part = whole;
  part.rows = region.rows;
  part.columns = region.columns;
  const int64_t corner = region.row * whole.out_stride + region.column;
  for (const float** row : {&part.scales, &part.totals, &part.bias}) {
    if (*row != nullptr) *row += region.column;
  }
  for (const float** matrix : {&part.residual, &part.gate}) {
    if (*matrix != nullptr) *matrix += corner;
  }
  if (part.out != nullptr) part.out += corner;
  return part;
}

void pack_and_multiply(const Product& whole, Matrix weights, const Region& region, const Kernels& kernels,
                       float* panels) {
  weights.data += region.column * weights.row_stride;
  weights.rows = region.columns;
  kernels.pack(weights, panels);
  Product part = restrict_output(whole, region);
  part.left += region.row * part.left_stride_bytes;
  part.panels = reinterpret_cast<const std::byte*>(panels);
  kernels.multiply_f32(part);
}

void multiply(const Kernels& kernels, const Product& product) {
  (product.scales != nullptr ? kernels.multiply_int8 : kernels.multiply_f32)(product);
}

void multiply_row(const Workspace& workspace, const Product& product, void (*kernel)(const Product&),
                  int64_t panel_bytes) {
  // Tens of microseconds: a task starts with a wait for memory, and a slow worker's share can still be taken over.
  constexpr int64_t kTaskBytes = 512 << 10;
  const int64_t panels = ceil_div(product.columns, kPanelColumns);
  const int64_t tasks =
      std::min(panels, round_up(ceil_div(panels * panel_bytes, kTaskBytes), workspace.parallel.workers()));
  workspace.parallel.run(tasks, [&](int64_t task, int) {
    const int64_t first = panels * task / tasks, end = panels * (task + 1) / tasks, column = first * kPanelColumns;
    Product part = restrict_output(product, {0, 1, column, std::min(end * kPanelColumns, product.columns) - column});
    part.panels += first * panel_bytes;
    kernel(part);
  });
}

void multiply(const Workspace& workspace, const Product& product) {
  if (product.rows == 1 && product.scales != nullptr)
    return multiply_row(workspace, product, workspace.kernels.multiply_int8_row, product.words * kLineBytes);
  const Regions regions = Regions::narrow(product.rows, product.columns, workspace.parallel.workers());
  workspace.parallel.run(regions.count(), [&](int64_t task, int) {
    const Region region = regions[task];
    Product part = restrict_output(product, region);
    part.left += region.row * part.left_stride_bytes;
    part.panels += region.column * part.words * kWordBytes;
    multiply(workspace.kernels, part);
  });
}

void finish(const Kernels& kernels, const Product& product, int64_t first, int64_t count) {
  float* y = product.out + first;
  if (product.residual != nullptr) kernels.combine(Arithmetic::kAdd, {y}, {product.residual + first}, y, count);
  if (product.activation.function != Activation::Function::kNone) kernels.activate(product.activation, y, y, count);
  if (product.gate != nullptr) kernels.combine(Arithmetic::kMultiply, {y}, {product.gate + first}, y, count);
}

size_t FastLinear::scratch(const Linear& /*op*/, Inputs in, int workers) {
  return workers * bytes_of<PackedBlock>(in[0].shape[-1]);
}

void FastLinear::run(const Linear& /*op*/, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t depth = in[0].shape[-1], columns = out.shape[-1];
  Product whole = dense_product(in[0].as<float>(), depth, columns, out.as<float>());
  whole.bias = in[2].as<float>();
  const Regions regions = Regions::narrow(out.shape.rows(), columns, workspace.parallel.workers());
  workspace.parallel.run(regions.count(), [&](int64_t task, int worker) {
    pack_and_multiply(whole, {in[1].as<float>(), columns, depth, depth, 1}, regions[task], workspace.kernels,
                      buffers_of<PackedBlock>(worker, workspace.scratch, depth).panels);
  });
}

size_t FastMatMul::scratch(const MatMul& /*op*/, Inputs in, int workers) {
  return FastLinear::scratch({}, in, workers);
}

void FastMatMul::run(const MatMul& op, Inputs in, MutableView out, const Workspace& workspace) {
  // Where all share one right side, the left sides are one tall matrix, and it is packed once.
  const bool stacked = batch_of(in[1]).count() == 1;
  const Shape batch = stacked ? Shape{} : batch_of(out);
  const int64_t rows = stacked ? out.shape.rows() : out.shape[-2], columns = out.shape[-1], depth = in[0].shape[-1];
  const Dims a_strides = broadcast_strides(batch_of(in[0]), batch_of(out));
  const Dims b_strides = broadcast_strides(batch_of(in[1]), batch_of(out));
  const Regions regions = Regions::narrow(rows, columns, workspace.parallel.workers());

  workspace.parallel.run(batch.count() * regions.count(), [&](int64_t task, int worker) {
    const int64_t matrix = task / regions.count();
    const Dims index = index_at(matrix, batch);
    const float* a = in[0].as<float>() + offset_of(index, a_strides) * rows * depth;
    const float* b = in[1].as<float>() + offset_of(index, b_strides) * columns * depth;
    const Matrix weights = op.transposed ? Matrix{b, columns, depth, depth, 1} : Matrix{b, columns, depth, 1, columns};
    pack_and_multiply(dense_product(a, depth, columns, out.as<float>() + matrix * rows * columns), weights,
                      regions[task % regions.count()], workspace.kernels,
                      buffers_of<PackedBlock>(worker, workspace.scratch, depth).panels);
  });
}

}  // namespace hexport
