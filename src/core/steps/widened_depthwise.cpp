#include "core/steps/widened_depthwise.h"

#include <array>
#include <bit>

#include "core/steps/depthwise.h"
#include "core/steps/packed_operands.h"
#include "core/steps/product.h"
#include "core/steps/tasks.h"

namespace hexport {
namespace {

using namespace packed_input;

constexpr size_t kSecondPanels = kBias + 1, kSecondBias = kBias + 2;

using Operands = std::array<View, kBias + 1>;

Operands first_operands(Inputs in) { return {in[kX], in[kPanels], in[kScales], in[kBias]}; }

Operands second_operands(const WidenedDepthwise& op, Inputs in) {
  return {View{{DType::kF32, in[kX].shape.with(-1, op.first.columns)}}, in[kSecondPanels], View(), in[kSecondBias]};
}

int64_t reach_of(const PackedConv& op) { return op.window.reach(0, op.kernel); }

/// A worker that takes the band below its last one finds the rows that they share already made.
struct Progress {
  int64_t next_task = 0, next_row = 0;
};

struct Ring {
  int64_t rows, row_size;
  float* values;
  Progress* progress;

  Ring(Arena& arena, const WidenedDepthwise& op, Inputs in)
      : rows(static_cast<int64_t>(std::bit_ceil<uint64_t>(reach_of(op.second)))),
        row_size(in[kX].shape[2] * op.first.columns),
        values(arena.take<float>(rows * row_size)),
        progress(arena.take<Progress>(1)) {}
};

}  // namespace

Result<Type> WidenedDepthwise::infer(Inputs in) const {
  constexpr int64_t kMostRingValues = 1 << 26;
  HEXPORT_TRY(in.expect(2, kSecondBias - 1));
  HEXPORT_REQUIRE(in[kX].rank() == 4 && !first.quantizes && second.method == PackedConv::Method::kDepthwise,
                  "the steps are not a product of pixels and a depthwise convolution");
  const Operands before = first_operands(in), after = second_operands(*this, in);
  const Result<Type> middle = first.infer(Span<const View>(before));
  HEXPORT_TRY(middle);
  HEXPORT_TRY(middle->validate());
  const Result<Type> type = second.infer(Span<const View>(after));
  HEXPORT_TRY(type);
  HEXPORT_REQUIRE(saturating_multiply(reach_of(second), middle->shape[2] * first.columns) <= kMostRingValues,
                  "the window is too large");
  return type;
}

size_t WidenedDepthwise::scratch(const WidenedDepthwise& op, Inputs in, int workers) {
  return workers * bytes_of<Ring>(op, in);
}

void WidenedDepthwise::run(const WidenedDepthwise& op, Inputs in, MutableView out, const Workspace& workspace) {
  const Operands before = first_operands(in), after = second_operands(op, in);
  const Shape& middle = after[kX].shape;
  const Convolution conv{op.second.window, op.second.kernel, op.second.groups, after[kX]};
  Product widening = product_of(Span<const View>(before), op.first.activation, middle.part(2, 4));
  widening.left_stride_bytes = in[kX].shape[3] * static_cast<int64_t>(size_of(in[kX].dtype));
  widening.out_is_cached = true;
  Product whole = product_of(Span<const View>(after), op.second.activation, out.shape);
  whole.out = out.as<float>();

  const int64_t height = out.shape[1], bands = bands_for(height, workspace.parallel.workers());
  for (int worker = 0; worker < workspace.parallel.workers(); ++worker)
    *buffers_of<Ring>(worker, workspace.scratch, op, in).progress = {};
  workspace.parallel.run(out.shape[0] * bands, [&](int64_t task, int worker) {
    const Ring ring = buffers_of<Ring>(worker, workspace.scratch, op, in);
    const int64_t image = task / bands, band = task % bands;
    Product row = widening;
    int64_t made = band > 0 && ring.progress->next_task == task ? ring.progress->next_row : 0;
    for (int64_t y = band * height / bands; y < (band + 1) * height / bands; ++y) {
      const int64_t top = conv.window.source(0, y, 0);
      for (made = std::max(made, top); made < std::min(top + reach_of(op.second), middle[1]); ++made) {
        row.left = in[kX].data + (image * middle[1] + made) * middle[2] * row.left_stride_bytes;
        row.out = ring.values + made % ring.rows * ring.row_size;
        multiply(workspace.kernels, row);
      }
      convolve_depthwise_row(conv, whole, out.shape, image * height + y, ring.values, ring.rows - 1, workspace.kernels);
    }
    *ring.progress = {task + 1, made};
  });
}

}  // namespace hexport
