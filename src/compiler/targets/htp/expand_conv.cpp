#include "compiler/ir/build.h"
#include "compiler/passes/operands.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/conv.h"
#include "core/ops/layout.h"

namespace hexport::htp {
namespace {

/// With a stride, a 1x1 convolution of up to 32 channels can give garbage. It needs only the pixels that it lands on.
Value expand_pointwise(const Conv& conv, Value root) {
  std::vector<Value> inputs = root.inputs();
  if (inputs[1].shape().part(1, 3).count() > 1 || inputs[0].shape()[3] > 32 || conv.window.strides.count() == 1 ||
      conv.window.pads_before != Dims{0, 0} || conv.window.pads_after != Dims{0, 0})
    return {};
  for (const int axis : {1, 2})
    inputs[0] = add_op(Slice{axis, 0, root.shape()[axis], conv.window.strides[axis - 1]}, {inputs[0]});
  return add_op(Conv{.groups = conv.groups}, inputs);
}

/// A depthwise convolution of one pixel only scales each channel, and as a convolution it can fail to compile.
Value expand_scaling(const Conv& conv, Value root) {
  const Value x = root.input(0), weights = root.input(1), bias = root.input(2);
  if (weights.shape() != Shape{conv.groups, 1, 1, 1} || conv.groups == 1 || x.shape() != root.shape() ||
      conv.window.strides.count() > 1 || !is_plain_constant(weights))
    return {};
  const Value scaled = x * compute(Reshape{{conv.groups}}, {weights});
  return bias ? scaled + bias : scaled;
}

/// QNN's depthwise convolution has strides and dilations, but not both at once.
Value expand_strides(const Conv& conv, Value root) {
  if (root.input(1).shape()[3] > 1 || conv.window.strides.count() == 1 || conv.window.dilations.count() == 1) return {};
  Conv dense = conv;
  dense.window.strides = {1, 1};
  Value y = add_op(dense, root.inputs());
  for (const int axis : {1, 2}) y = add_op(Slice{axis, 0, root.shape()[axis], conv.window.strides[axis - 1]}, {y});
  return y;
}

/// What one tap of a kernel adds to the result, or nothing if it never leaves the padding.
Value share_of(const Conv& conv, Value root, const Dims& tap) {
  Value x = root.input(0), weights = root.input(1);
  Pad around{Dims::filled(4, 0), Dims::filled(4, 0)};
  for (const int axis : {1, 2}) {
    const int64_t offset = conv.window.source(axis - 1, 0, tap[axis - 1]);
    const int64_t first = std::max<int64_t>(0, -offset), end = std::min(root.shape()[axis], x.shape()[axis] - offset);
    if (first >= end) return {};
    x = slice(x, axis, first + offset, end - first);
    weights = compute(Slice{axis, tap[axis - 1], 1}, {weights});
    around.before[axis] = first, around.after[axis] = root.shape()[axis] - end;
  }
  const Value share = add_op(Conv{.groups = conv.groups}, {x, weights});
  return share.shape() == root.shape() ? share : add_op(around, {share});
}

/// Taps as far apart as DeepLab's are mostly in the padding, and past the image's size they do not compile. Each
/// becomes a 1x1 convolution of the pixels that it does see.
Value expand_far_taps(const Conv& conv, Value root) {
  constexpr int64_t kNear = 8, kMostTaps = 9;
  const Dims kernel = root.input(1).shape().part(1, 3);
  const auto is_far = [&](int axis) {
    return kernel[axis] > 1 && conv.window.dilations[axis] > std::max(kNear, root.input(0).shape()[axis + 1] / 2);
  };
  if (!(is_far(0) || is_far(1)) || conv.window.strides.count() > 1 || kernel.count() > kMostTaps ||
      !is_plain_constant(root.input(1)))
    return {};
  Value sum;
  for (int64_t tap = 0; tap < kernel.count(); ++tap) {
    if (const Value share = share_of(conv, root, {tap / kernel[1], tap % kernel[1]})) sum = sum ? sum + share : share;
  }
  return sum && root.input(2) ? sum + root.input(2) : sum;
}

}  // namespace

Value expand_conv(Value root) {
  for (const auto expand : {expand_pointwise, expand_scaling, expand_strides, expand_far_taps}) {
    if (const Value expanded = expand(*root.as<Conv>(), root)) return expanded;
  }
  return {};
}

}  // namespace hexport::htp
