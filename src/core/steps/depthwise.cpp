#include "core/steps/depthwise.h"

#include "core/steps/product.h"
#include "core/steps/tasks.h"

namespace hexport {

bool is_depthwise(const Convolution& conv, int64_t columns) { return conv.channels() == 1 && conv.groups == columns; }

void convolve_depthwise(const Convolution& conv, const Product& whole, const Shape& out, const Workspace& workspace) {
  const Shape& size = conv.images.shape;
  const auto slide = [&](int axis, int64_t position) {
    return Slide{size[axis + 1], conv.kernel[axis], conv.window.source(axis, position, 0), conv.window.strides[axis],
                 conv.window.dilations[axis]};
  };
  const int64_t length = out[2] * out[3];
  for_each_row(workspace.parallel, {out[0], out[1], length}, [&](int64_t row) {
    workspace.kernels.convolve_depthwise({.image = conv.images.as<float>() + row / out[1] * size.count_after(0),
                                          .channels = size[3],
                                          .down = slide(0, row % out[1]),
                                          .across = slide(1, 0),
                                          .panels = reinterpret_cast<const float*>(whole.panels),
                                          .bias = whole.bias,
                                          .out = whole.out + row * length,
                                          .width = out[2]});
    finish(workspace.kernels, whole, row * length, length);
  });
}

}  // namespace hexport
