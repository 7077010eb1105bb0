#include "steps/quantize_rows.h"

#include <cmath>
#include <cstring>

#include "steps/tasks.h"

namespace hexport {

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
  const double code = std::nearbyint(double{value} * (1 / range.scale) + range.zero);
  return code > 0 ? static_cast<uint8_t>(std::min<double>(code, UINT8_MAX)) : 0;
}

Result<Type> QuantizeRows::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(1));
  HEXPORT_REQUIRE(in[0].rank() >= 1, "a scalar has no rows");
  return Type{DType::kU8, in[0].shape.with(-1, quantized_row_bytes(in[0].shape[-1]))};
}

void QuantizeRows::reference(Inputs in, MutableView out) const {
  const int64_t depth = in[0].shape[-1];
  for (int64_t row = 0; row < out.shape.rows(); ++row) {
    const float* x = in[0].as<float>() + row * depth;
    uint8_t* codes = out.as<uint8_t>() + row * out.shape[-1];
    const RowScale range = scale_of_row(depth, [=](int64_t i) { return x[i]; });
    for (int64_t i = 0; i < padded_depth(depth); ++i) codes[i] = i < depth ? code_of(x[i], range) : 0;
    std::memcpy(codes + padded_depth(depth), &range, sizeof range);
  }
}

void QuantizeRows::run(const QuantizeRows& /*op*/, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t depth = in[0].shape[-1];
  for_each_row(workspace.parallel, in[0].shape, [&](int64_t row) {
    workspace.kernels.quantize_row(in[0].as<float>() + row * depth, depth, out.data + row * out.shape[-1]);
  });
}

}  // namespace hexport
