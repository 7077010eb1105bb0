#include "core/steps/byte_images.h"

#include <cmath>

#include "core/ops/indexing.h"
#include "core/steps/pool_windows.h"

namespace hexport {

uint8_t rounded_to_code(double value) {
  return value > 0 ? static_cast<uint8_t>(std::nearbyint(std::min<double>(value, UINT8_MAX))) : 0;
}

Result<Type> ToBytes::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(2, 1));
  const Shape& x = in[0].shape;
  HEXPORT_REQUIRE(x.rank() == 4, "the input must be [batch, height, width, channels]");
  HEXPORT_REQUIRE(in[1].shape == (Shape{2, x[3]}) && (!in[2].present() || in[2].shape == (Shape{x[0], 1, 1, x[3]})),
                  "the factors or the gate do not fit the input");
  return Type{DType::kU8, x};
}

void ToBytes::reference(Inputs in, MutableView out) const {
  const int64_t channels = out.shape[3];
  for (int64_t at = 0; at < out.count(); ++at) {
    const int64_t channel = at % channels;
    const double gate = in[2].present() ? in[2].as<float>()[at / out.shape.count_after(0) * channels + channel] : 1;
    const double value =
        in[0].as<float>()[at] * gate * in[1].as<float>()[channel] + in[1].as<float>()[channels + channel];
    out.as<uint8_t>()[at] = rounded_to_code(value);
  }
}

size_t ToBytes::scratch(const ToBytes& /*op*/, Inputs in, int /*workers*/) {
  return in[2].present() ? in[1].bytes() : 0;
}

void ToBytes::run(const ToBytes& /*op*/, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t channels = out.shape[3], pixels = out.shape[1] * out.shape[2];
  Finish finish{.factors = in[1].as<float>(), .columns = channels, .codes = out.data};
  for (int64_t image = 0; image < out.shape[0]; ++image) {
    if (in[2].present()) {
      auto* gated = reinterpret_cast<float*>(workspace.scratch);
      workspace.kernels.combine(Arithmetic::kMultiply, {in[1].as<float>()}, {in[2].as<float>() + image * channels},
                                gated, channels);
      std::copy_n(in[1].as<float>() + channels, channels, gated + channels);
      finish.factors = gated;
    }
    for_each_range(workspace.parallel, pixels, channels, [&](int64_t first, int64_t count) {
      // The kernel goes down a few columns at a time, so it gets only as many rows as stay in the first-level cache.
      const int64_t end = image * pixels + first + count;
      for (int64_t row = end - count; row < end; row += kBlockRows) {
        workspace.kernels.finish_sums(finish, {in[0].as<float>() + row * channels, channels, kPanelColumns, row,
                                               std::min(kBlockRows, end - row), 0, channels});
      }
    });
  }
}

Result<Type> BytePool::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(1));
  HEXPORT_REQUIRE(in[0].dtype == DType::kU8, "the input must be bytes");
  const View floats{{DType::kF32, in[0].shape}};
  const Result<Type> type = Pool{Pool::Function::kMax, kernel, window}.infer(Span<const View>(&floats, 1));
  HEXPORT_TRY(type);
  return Type{DType::kU8, type->shape};
}

void BytePool::reference(Inputs in, MutableView out) const {
  const Shape& size = in[0].shape;
  auto* y = out.as<uint8_t>();
  for_each_index(out.shape, [&](const Dims& at) {
    uint8_t largest = 0;
    for_each_index(kernel, [&](const Dims& tap) {
      const int64_t row = window.source(0, at[1], tap[0]), column = window.source(1, at[2], tap[1]);
      if (row >= 0 && row < size[1] && column >= 0 && column < size[2])
        largest = std::max(largest, in[0].as<uint8_t>()[offset_of({at[0], row, column, at[3]}, size.strides())]);
    });
    *y++ = largest;
  });
}

void BytePool::run(const BytePool& op, Inputs in, MutableView out, const Workspace& workspace) {
  for_each_window<std::byte>(op.window, op.kernel, in[0], out, workspace.parallel, workspace.kernels.pool_bytes);
}

}  // namespace hexport
