#include "core/steps/mix.h"

#include <bit>
#include <cmath>

#include "core/steps/quantize_rows.h"
#include "core/steps/tasks.h"

namespace hexport {

Result<Type> Mix::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(2));
  HEXPORT_REQUIRE(in[0].rank() >= 1 && in[1].shape == Shape{in[0].shape[-1]} && in[1].count() > 0,
                  "the gain does not fit the rows");
  return quantizes ? quantized_rows_for(in[0].shape) : Type(in[0]);
}

void Mix::reference(Inputs in, MutableView out) const {
  const int64_t depth = in[0].shape[-1], block = mixed_block(depth);
  for (int64_t row = 0; row < out.shape.rows(); ++row) {
    const float *x = in[0].as<float>() + row * depth, *gain = in[1].as<float>();
    double mean_square = 0;
    for (int64_t i = 0; i < depth; ++i) mean_square += double{x[i]} * x[i] / depth;
    const auto value_at = [&](int64_t i) {
      double sum = 0;
      for (int64_t j = i / block * block, end = j + block; j < end; ++j) {
        const bool negative = std::popcount(static_cast<uint64_t>(i & j & (block - 1))) % 2 == 1;
        sum += (negative ? -1.0 : 1.0) * x[j] * gain[j];
      }
      return static_cast<float>(normalizes ? sum / std::sqrt(mean_square + epsilon) : sum);
    };
    if (quantizes) {
      write_quantized_row(depth, value_at, out.data + row * out.shape[-1]);
    } else {
      for (int64_t i = 0; i < depth; ++i) out.as<float>()[row * depth + i] = value_at(i);
    }
  }
}

size_t Mix::scratch(const Mix& op, Inputs in, int workers) {
  return op.quantizes ? scratch_to_quantize(in[0].shape[-1], workers) : 0;
}

void Mix::run(const Mix& op, Inputs in, MutableView out, const Workspace& workspace) {
  const Kernels& kernels = workspace.kernels;
  const int64_t depth = in[0].shape[-1];
  const auto mix = [&](int64_t row, float* y) {
    const float *x = in[0].as<float>() + row * depth, *gain = in[1].as<float>();
    if (op.normalizes) {
      kernels.normalize(x, gain, nullptr, op.epsilon, false, y, depth);
    } else {
      kernels.combine(Arithmetic::kMultiply, {x}, {gain}, y, depth);
    }
    kernels.hadamard(y, depth, mixed_block(depth));
  };
  if (op.quantizes) return quantize_as_made(depth, mix, out, workspace);
  for_each_row(workspace.parallel, out.shape, [&](int64_t row) { mix(row, out.as<float>() + row * depth); });
}

}  // namespace hexport
