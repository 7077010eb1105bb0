#include "core/steps/int4_linear.h"

#include <array>

#include "core/steps/packed_operands.h"
#include "core/steps/product.h"
#include "core/steps/quantize_rows.h"
#include "core/steps/tasks.h"

namespace hexport {
namespace {

using namespace packed_input;

int64_t groups_in_panel(Inputs in) { return in[kPanels].shape[1]; }

/// The inputs as PackedLinear would have them, but that the panels have only a type.
std::array<View, kCount> as_int8(Inputs in) {
  std::array<View, kCount> views;
  std::ranges::copy(in, views.begin());
  const Shape shape{in[kPanels].shape[0], groups_in_panel(in) * kInt4GroupWords, kPanelColumns, kWordBytes};
  views[kPanels] = {{DType::kI8, shape}};
  return views;
}

double int4_weight_at(Inputs in, int64_t column, int64_t k) {
  const int64_t group = column / kPanelColumns * groups_in_panel(in) + k / kInt4GroupDepth;
  const uint8_t* bytes = in[kPanels].as<uint8_t>() + group * kInt4GroupBytes;
  const NibblePlace place = nibble_place(column % kPanelColumns, k % kInt4GroupDepth);
  return ((bytes[place.byte] >> place.shift & 0xF) - kInt4Zero) *
         (bytes[kInt4NibbleBytes + column % kPanelColumns] - kMostMultiplier);
}

struct ExpandedBlock {
  std::byte* panels;
  ExpandedBlock(Arena& arena, int64_t groups)
      : panels(arena.take<std::byte>(groups * kInt4GroupDepth * kBlockColumns)) {}
};

}  // namespace

Result<Type> Int4Linear::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(3, kCount - 3));
  const View& panels = in[kPanels];
  HEXPORT_REQUIRE(panels.dtype == DType::kU8 && panels.rank() == 3 && panels.shape[2] == kInt4GroupBytes,
                  "the weights must be int4 panels");
  HEXPORT_REQUIRE(in[kResidual].dtype != DType::kU8, "the residual must be f32");
  HEXPORT_REQUIRE(panels.data == nullptr || are_bounded_int4(panels.data, panels.shape.rows()),
                  "the int4 weights are too large to multiply exactly");
  return PackedLinear{columns, activation}.infer(Span<const View>(as_int8(in)));
}

void Int4Linear::reference(Inputs in, MutableView out) const {
  const std::array<View, kCount> views = as_int8(in);
  for (int64_t i = 0; i < out.count(); ++i) {
    const int64_t row = i / columns, column = i % columns;
    double sum = 0;
    for (int64_t k = 0; k < groups_in_panel(in) * kInt4GroupDepth; ++k)
      sum += element_of(in[kX], row, k) * int4_weight_at(in, column, k);
    out.as<float>()[i] = result_at(Span<const View>(views), activation, row, column, sum);
  }
}

size_t Int4Linear::scratch(const Int4Linear& /*op*/, Inputs in, int workers) {
  return workers * bytes_of<ExpandedBlock>(groups_in_panel(in));
}

void Int4Linear::run(const Int4Linear& op, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t groups = groups_in_panel(in), panel_bytes = groups * kInt4GroupBytes;
  Product whole = product_of(Span<const View>(as_int8(in)), op.activation, out.shape);
  whole.left = in[kX].data;
  whole.left_stride_bytes = in[kX].shape[-1];
  whole.panels = in[kPanels].data;
  whole.out = out.as<float>();
  if (whole.rows == 1) return multiply_row(workspace, whole, workspace.kernels.multiply_int4_row, panel_bytes);

  // Many rows share the cost of expanding a block, and then meet it in the int8 tiles.
  const Regions regions = Regions::narrow(whole.rows, op.columns, workspace.parallel.workers());
  workspace.parallel.run(regions.count(), [&](int64_t task, int worker) {
    const Region region = regions[task];
    const int64_t panels = ceil_div(region.columns, kPanelColumns);
    const std::byte* packed = whole.panels + region.column / kPanelColumns * panel_bytes;
    std::byte* expanded = buffers_of<ExpandedBlock>(worker, workspace.scratch, groups).panels;
    workspace.kernels.expand_int4(packed, panels * groups, expanded);
    Product part = restrict_output(whole, region);
    part.left += region.row * part.left_stride_bytes;
    part.panels = expanded;
    part.next_panels = packed + panels * panel_bytes;
    workspace.kernels.multiply_int8(part);
  });
}

}  // namespace hexport
