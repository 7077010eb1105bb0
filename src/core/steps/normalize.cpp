#include "core/steps/normalize.h"

#include <cmath>

#include "core/steps/quantize_rows.h"
#include "core/steps/tasks.h"

namespace hexport {

void FastNorm::run(const Norm& op, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t width = out.shape[-1];
  for_each_row(workspace.parallel, out.shape, [&](int64_t row) {
    workspace.kernels.normalize(in[0].as<float>() + row * width, in[1].as<float>(), in[2].as<float>(), op.epsilon,
                                op.center, out.as<float>() + row * width, width);
  });
}

Result<Type> QuantizedNorm::infer(Inputs in) const {
  const Result<Type> normed = norm.infer(in);
  HEXPORT_TRY(normed);
  return quantized_rows_for(normed->shape);
}

void QuantizedNorm::reference(Inputs in, MutableView out) const {
  const int64_t width = in[0].shape[-1];
  for (int64_t row = 0; row < out.shape.rows(); ++row) {
    const float* x = in[0].as<float>() + row * width;
    double mean = 0, variance = 0;
    for (int64_t i = 0; i < width && norm.center; ++i) mean += double{x[i]} / width;
    for (int64_t i = 0; i < width; ++i) variance += (x[i] - mean) * (x[i] - mean) / width;
    const auto value_at = [&](int64_t i) {
      const double gain = in[1].present() ? in[1].as<float>()[i] : 1, bias = in[2].present() ? in[2].as<float>()[i] : 0;
      return static_cast<float>((x[i] - mean) / std::sqrt(variance + norm.epsilon) * gain + bias);
    };
    write_quantized_row(width, value_at, out.data + row * out.shape[-1]);
  }
}

size_t QuantizedNorm::scratch(const QuantizedNorm& /*op*/, Inputs in, int workers) {
  return scratch_to_quantize(in[0].shape[-1], workers);
}

void QuantizedNorm::run(const QuantizedNorm& op, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t width = in[0].shape[-1];
  const auto normalize = [&](int64_t row, float* y) {
    workspace.kernels.normalize(in[0].as<float>() + row * width, in[1].as<float>(), in[2].as<float>(), op.norm.epsilon,
                                op.norm.center, y, width);
  };
  quantize_as_made(width, normalize, out, workspace);
}

void FastSoftmax::run(const Softmax& op, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t width = out.shape[-1];
  for_each_row(workspace.parallel, out.shape, [&](int64_t row) {
    workspace.kernels.softmax(in[0].as<float>() + row * width, op.scale, out.as<float>() + row * width, width);
  });
}

}  // namespace hexport
