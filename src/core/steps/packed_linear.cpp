#include "core/steps/packed_operands.h"
#include "core/steps/product.h"
#include "core/steps/quantize_rows.h"
#include "core/steps/tasks.h"

namespace hexport {
namespace {

using namespace packed_input;

int64_t depth_of_rows(Inputs in) { return in[kX].shape[-1] - (is_int8(in) ? int64_t{sizeof(RowScale)} : 0); }

/// Rows that are finished together where the result or the residual is quantized. Few stay in a nearer cache, but large
/// weights need more for a pass over them to be worthwhile.
int64_t band_rows(Inputs in) {
  constexpr size_t kSmallWeights = 128 << 10;
  return (in[kPanels].bytes() <= kSmallWeights ? 2 : 5) * kBlockRows;
}

struct Band {
  float* values;
  Band(Arena& arena, Inputs in, int64_t columns)
      : values(arena.take<float>(std::min(band_rows(in), in[kX].shape.rows()) * columns)) {}
};

/// A band of whole rows at a time, so that what is quantized is never in memory as f32.
void multiply_in_bands(const PackedLinear& op, Inputs in, const Product& whole, MutableView out,
                       const Workspace& workspace) {
  const int64_t columns = op.columns, row_bytes = quantized_row_bytes(columns);
  const int64_t height = Regions::height_for(whole.rows, band_rows(in), workspace.parallel.workers());
  workspace.parallel.run(ceil_div(whole.rows, height), [&](int64_t task, int worker) {
    const int64_t row = task * height, rows = std::min(height, whole.rows - row);
    Product part = restrict_output(whole, {row, rows, 0, columns});
    part.left += row * part.left_stride_bytes;
    if (op.quantizes) part.out = buffers_of<Band>(worker, workspace.scratch, in, columns).values;
    if (in[kResidual].dtype == DType::kU8) {
      workspace.kernels.dequantize_rows(in[kResidual].data + row * row_bytes, rows, columns, part.out);
      part.residual = part.out;
    }
    part.out_is_cached = true;
    multiply(workspace.kernels, part);
    if (op.quantizes) workspace.kernels.quantize_rows(part.out, rows, columns, out.data + row * row_bytes);
  });
}

}  // namespace

Result<Type> PackedLinear::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(2, kCount - 2));
  const View& x = in[kX];
  HEXPORT_REQUIRE(x.rank() >= 1 && x.dtype == (is_int8(in) ? DType::kU8 : DType::kF32) &&
                      (!is_int8(in) || depth_of_rows(in) % kInt8DepthMultiple == 0),
                  "the input must be rows of f32, or quantized rows for int8 weights");
  const Shape shape = x.shape.with(-1, columns);
  HEXPORT_TRY(check_operands(in, shape, depth_of_rows(in), 1));
  return quantizes ? quantized_rows_for(shape) : Type{DType::kF32, shape};
}

void PackedLinear::reference(Inputs in, MutableView out) const {
  const int64_t depth = depth_of_rows(in);
  for (int64_t row = 0; row < out.shape.rows(); ++row) {
    const auto value_at = [&](int64_t column) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += element_of(in[kX], row, k) * weight_at(in, columns, column, k);
      return result_at(in, activation, row, column, sum);
    };
    if (quantizes) {
      write_quantized_row(columns, value_at, out.data + row * out.shape[-1]);
    } else {
      for (int64_t column = 0; column < columns; ++column) out.as<float>()[row * columns + column] = value_at(column);
    }
  }
}

size_t PackedLinear::scratch(const PackedLinear& op, Inputs in, int workers) {
  return op.quantizes ? workers * bytes_of<Band>(in, op.columns) : 0;
}

void PackedLinear::run(const PackedLinear& op, Inputs in, MutableView out, const Workspace& workspace) {
  Product product = product_of(in, op.activation, out.shape.with(-1, op.columns));
  product.left = in[kX].data;
  product.left_stride_bytes = in[kX].shape[-1] * static_cast<int64_t>(size_of(in[kX].dtype));
  product.out = op.quantizes ? nullptr : out.as<float>();
  if (op.quantizes || in[kResidual].dtype == DType::kU8) return multiply_in_bands(op, in, product, out, workspace);
  multiply(workspace, product);
}

}  // namespace hexport
