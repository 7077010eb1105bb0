#include "core/steps/resize.h"

#include "core/steps/tasks.h"

namespace hexport {
namespace {

/// Where an output lies along one axis of the input: a fraction of the way from a pixel to the next.
struct Between {
  int64_t pixel;
  float fraction;

  Between(const Resize::Axis& axis, int64_t index, int64_t extent) {
    const double center = axis.source(index, extent);
    pixel = static_cast<int64_t>(center);
    fraction = static_cast<float>(center - static_cast<double>(pixel));
  }

  /// The last pixel has no next, and needs none.
  int64_t step(int64_t stride) const { return fraction > 0 ? stride : 0; }
};

}  // namespace

void FastResize::run(const Resize& op, Inputs in, MutableView out, const Workspace& workspace) {
  const bool nearest = op.filter == Resize::Filter::kNearest;
  const bool bilinear = op.filter == Resize::Filter::kLinear && !op.antialias && !op.exclude_outside;
  if (!nearest && !bilinear) return op.reference(in, out);

  const Shape& size = in[0].shape;
  const int64_t height = out.shape[1], width = out.shape[2], channels = size[3], row_size = size[2] * channels;
  for_each_row(workspace.parallel, {size[0], height, width * channels}, [&](int64_t row) {
    const Between down(op.height, row % height, size[1]);
    const float* from = in[0].as<float>() + (row / height * size[1] + down.pixel) * row_size;
    float* to = out.as<float>() + row * width * channels;
    for (int64_t x = 0; x < width; ++x, to += channels) {
      const Between across(op.width, x, size[2]);
      const Pixels corners{from + across.pixel * channels, 2, 2, channels, down.step(row_size), across.step(channels)};
      if (nearest) {
        std::copy_n(corners.data, channels, to);
      } else {
        workspace.kernels.interpolate(corners, down.fraction, across.fraction, to);
      }
    }
  });
}

}  // namespace hexport
