#include "core/steps/depthwise.h"

#include <cmath>

#include "core/steps/product.h"
#include "core/steps/tasks.h"

namespace hexport {

bool is_depthwise(const Convolution& conv, int64_t columns) { return conv.channels() == 1 && conv.groups == columns; }

void convolve_depthwise_row(const Convolution& conv, const Product& whole, const Shape& out, int64_t row,
                            const float* image, int64_t row_mask, const Kernels& kernels) {
  const auto slide = [&](int axis, int64_t position) {
    return Slide{conv.images.shape[axis + 1], conv.kernel[axis], conv.window.source(axis, position, 0),
                 conv.window.strides[axis], conv.window.dilations[axis]};
  };
  // The kernel clips for nothing, which is all that most such layers' activations do.
  using enum Activation::Function;
  Product rest = whole;
  Activation clip{kClip, -HUGE_VALF, HUGE_VALF};
  if (whole.residual == nullptr && (whole.activation.function == kRelu || whole.activation.function == kClip)) {
    clip = whole.activation.function == kClip ? whole.activation : Activation{kClip, 0, HUGE_VALF};
    rest.activation = {};
  }
  const int64_t length = out[2] * out[3];
  kernels.convolve_depthwise({.image = image,
                              .channels = out[3],
                              .down = slide(0, row % out[1]),
                              .across = slide(1, 0),
                              .panels = reinterpret_cast<const float*>(whole.panels),
                              .bias = whole.bias,
                              .out = whole.out + row * length,
                              .width = out[2],
                              .low = clip.low,
                              .high = clip.high,
                              .row_mask = row_mask});
  finish(kernels, rest, row * length, length);
}

void convolve_depthwise(const Convolution& conv, const Product& whole, const Shape& out, const Workspace& workspace) {
  for_each_row(workspace.parallel, {out[0], out[1], out[2] * out[3]}, [&](int64_t row) {
    const float* image = conv.images.as<float>() + row / out[1] * conv.images.shape.count_after(0);
    convolve_depthwise_row(conv, whole, out, row, image, -1, workspace.kernels);
  });
}

}  // namespace hexport
