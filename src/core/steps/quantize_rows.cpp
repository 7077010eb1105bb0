#include "core/steps/quantize_rows.h"

#include <cmath>
#include <cstring>

#include "core/steps/tasks.h"

namespace hexport {
namespace {

struct MadeRows {
  static constexpr int64_t kRows = 4;  // As many as `quantize_rows` overlaps.
  float* values;
  MadeRows(Arena& arena, int64_t depth) : values(arena.take<float>(kRows * depth)) {}
};

}  // namespace

RowScale scale_of_row(int64_t depth, FunctionRef<float(int64_t)> value_at) {
  float low = 0, high = 0;
  for (int64_t i = 0; i < depth; ++i) {
    const float value = value_at(i);
    if (!std::isfinite(value)) return {NAN, 0};
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return row_scale_for(low, high);
}

uint8_t code_of(float value, RowScale range) {
  const float code = std::nearbyint(std::fma(value, 1 / range.scale, range.zero));
  return code > 0 ? static_cast<uint8_t>(std::min<float>(code, UINT8_MAX)) : 0;
}

double value_of(uint8_t code, RowScale range) { return (code - double{range.zero}) * range.scale; }

void write_quantized_row(int64_t depth, FunctionRef<float(int64_t)> value_at, std::byte* row) {
  const RowScale range = scale_of_row(depth, value_at);
  for (int64_t i = 0; i < padded_depth(depth); ++i)
    row[i] = i < depth ? std::byte{code_of(value_at(i), range)} : std::byte{0};
  std::memcpy(row + padded_depth(depth), &range, sizeof range);
}

double element_of(const View& rows, int64_t row, int64_t column) {
  const int64_t first = row * rows.shape[-1];
  if (rows.dtype == DType::kF32) return rows.as<float>()[first + column];
  RowScale range{};
  std::memcpy(&range, rows.data + first + rows.shape[-1] - sizeof range, sizeof range);
  return value_of(rows.as<uint8_t>()[first + column], range);
}

Type quantized_rows_for(const Shape& shape) { return {DType::kU8, shape.with(-1, quantized_row_bytes(shape[-1]))}; }

void quantize_as_made(int64_t depth, FunctionRef<void(int64_t, float*)> make, MutableView out,
                      const Workspace& workspace) {
  const int64_t rows = out.shape.rows(), height = rows_in_task(depth);
  workspace.parallel.run(ceil_div(rows, height), [&](int64_t task, int worker) {
    float* made = buffers_of<MadeRows>(worker, workspace.scratch, depth).values;
    const int64_t end = std::min(rows, (task + 1) * height);
    for (int64_t first = task * height; first < end; first += MadeRows::kRows) {
      const int64_t count = std::min(MadeRows::kRows, end - first);
      for (int64_t i = 0; i < count; ++i) make(first + i, made + i * depth);
      workspace.kernels.quantize_rows(made, count, depth, out.data + first * out.shape[-1]);
    }
  });
}

size_t scratch_to_quantize(int64_t depth, int workers) { return workers * bytes_of<MadeRows>(depth); }

Result<Type> QuantizeRows::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(1));
  HEXPORT_REQUIRE(in[0].rank() >= 1, "a scalar has no rows");
  return quantized_rows_for(in[0].shape);
}

void QuantizeRows::reference(Inputs in, MutableView out) const {
  const int64_t depth = in[0].shape[-1];
  for (int64_t row = 0; row < out.shape.rows(); ++row) {
    write_quantized_row(
        depth, [&](int64_t i) { return in[0].as<float>()[row * depth + i]; }, out.data + row * out.shape[-1]);
  }
}

void QuantizeRows::run(const QuantizeRows& /*op*/, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t depth = in[0].shape[-1];
  for_each_range(workspace.parallel, out.shape.rows(), depth, [&](int64_t row, int64_t rows) {
    workspace.kernels.quantize_rows(in[0].as<float>() + row * depth, rows, depth, out.data + row * out.shape[-1]);
  });
}

}  // namespace hexport
