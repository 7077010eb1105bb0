#include "core/steps/normalize.h"

#include <cmath>

#include "core/steps/quantize_rows.h"
#include "core/steps/tasks.h"

namespace hexport {
namespace {

/// For each band of an image's pixels, each channel's sum and sum of squares.
struct ChannelSums {
  static constexpr int64_t kBands = 8;

  double *sums, *squares;
  float *means, *scales;

  ChannelSums(Arena& arena, int64_t channels)
      : sums(arena.take<double>(kBands * channels)),
        squares(arena.take<double>(kBands * channels)),
        means(arena.take<float>(channels)),
        scales(arena.take<float>(channels)) {}

  void gather(const float* x, int64_t pixels, int64_t channels, Parallel& parallel) const {
    parallel.run(kBands, [&](int64_t band, int) {
      double* __restrict const sum = sums + band * channels, * __restrict const square = squares + band * channels;
      std::fill_n(sum, channels, 0.0), std::fill_n(square, channels, 0.0);
      for (int64_t pixel = band * pixels / kBands; pixel < (band + 1) * pixels / kBands; ++pixel) {
        const float* const row = x + pixel * channels;
        for (int64_t c = 0, count = channels; c < count; ++c) sum[c] += row[c], square[c] += double{row[c]} * row[c];
      }
    });
  }
};

}  // namespace

void FastNorm::run(const Norm& op, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t width = out.shape[-1];
  for_each_row(workspace.parallel, out.shape, [&](int64_t row) {
    workspace.kernels.normalize(in[0].as<float>() + row * width, in[1].as<float>(), in[2].as<float>(), op.epsilon,
                                op.center, out.as<float>() + row * width, width);
  });
}

size_t FastGroupNorm::scratch(const GroupNorm& /*op*/, Inputs in, int /*workers*/) {
  return bytes_of<ChannelSums>(in[0].shape[3]);
}

void FastGroupNorm::run(const GroupNorm& op, Inputs in, MutableView out, const Workspace& workspace) {
  const int64_t channels = out.shape[3], width = channels / op.groups, pixels = out.shape[1] * out.shape[2];
  const auto buffers = buffers_of<ChannelSums>(0, workspace.scratch, channels);
  for (int64_t image = 0; image < out.shape[0]; ++image) {
    const float* const x = in[0].as<float>() + image * pixels * channels;
    buffers.gather(x, pixels, channels, workspace.parallel);
    for (int64_t first = 0; first < channels; first += width) {
      double mean = 0, mean_square = 0;
      for (int64_t band = 0; band < ChannelSums::kBands; ++band) {
        for (int64_t c = band * channels + first, end = c + width; c < end; ++c)
          mean += buffers.sums[c], mean_square += buffers.squares[c];
      }
      mean /= pixels * width, mean_square /= pixels * width;
      const double scale = 1 / std::sqrt(std::max(mean_square - mean * mean, 0.0) + op.epsilon);
      for (int64_t c = first; c < first + width; ++c) {
        buffers.means[c] = static_cast<float>(mean);
        buffers.scales[c] = static_cast<float>(scale * (in[1].present() ? in[1].as<float>()[c] : 1));
      }
    }
    for_each_row(workspace.parallel, {pixels, channels}, [&](int64_t pixel) {
      float* const y = out.as<float>() + (image * pixels + pixel) * channels;
      workspace.kernels.combine(Arithmetic::kSubtract, {x + pixel * channels}, {buffers.means}, y, channels);
      workspace.kernels.combine(Arithmetic::kMultiply, {y}, {buffers.scales}, y, channels);
      if (in[2].present()) workspace.kernels.combine(Arithmetic::kAdd, {y}, {in[2].as<float>()}, y, channels);
    });
  }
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
