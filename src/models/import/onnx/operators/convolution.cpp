#include "core/ops/conv.h"
#include "core/ops/layout.h"
#include "models/import/onnx/operators/algebra.h"
#include "models/import/onnx/operators/window.h"

namespace hexport::onnx {
namespace {

/// Weights [out, in, kernel...] as [out, height, width, in].
Value channel_last_weights(const Operation& op) {
  if (op.input(1).rank() == 4) return op.weights(1, {0, 2, 3, 1});
  const Value weights = op.weights(1, {0, 2, 1});
  const Shape shape = inserted(weights.shape(), 1, 1);
  const Node& node = weights.node();
  return node.encoding ? op.graph.add_constant(node.stored.reshaped(shape), node.encoding) : reshape(weights, shape);
}

/// Each plane of the result is an image of a batch, and the planes under the kernel are more of its channels.
Value convolve_volume(Value x, Value weights, Value bias, const std::vector<Slide>& slides, int64_t groups) {
  const Slide& depth = slides[0];
  const int64_t batch = x.shape()[0], width = x.shape()[1] / groups, planes = depth.positions();
  const int64_t pixels = x.shape().count_after(2);
  const Value volume = pad(reshape(with_axis_last(x, 1), {batch, depth.extent, pixels * groups, width}),
                           {0, depth.before, 0, 0}, {0, depth.after, 0, 0});
  if (planes == 0 || depth.kernel > kMaxUnrolledSteps) fail("its kernel is too deep for its input");
  Values taps;
  for (int64_t tap = 0; tap < depth.kernel; ++tap)
    taps.push_back(add_op(Slice{1, tap * depth.dilation, planes, depth.stride}, {volume}));
  const Value images =
      reshape(concat(taps, 3), {batch * planes, x.shape()[3], x.shape()[4], groups * depth.kernel * width});
  const Value kernel = reshape(transpose(weights, {0, 3, 4, 2, 1}),
                               {weights.shape()[0], slides[1].kernel, slides[2].kernel, depth.kernel * width});
  const Value y = add_op(Conv{window_of({slides[1], slides[2]}), groups}, {images, kernel, bias});
  return with_last_axis_at(reshape(y, Shape{batch, planes} + y.shape().part(1, 4)), 1);
}

Value import_conv(Operation& op) {
  const Value x = op.input(0, 3, 5);
  const Dims kernel = op.input(1, x.rank(), x.rank()).shape().part(2, x.rank());
  if (x.rank() == 5)
    return convolve_volume(x, op.input(1), op.optional(2), slides_of(op, kernel), op.extent("group", 1));
  const Conv conv{window_of(slides_of(op, kernel)), op.extent("group", 1)};
  return to_channel_first(add_op(conv, {to_channel_last(x), channel_last_weights(op), op.optional(2)}), x.rank());
}

/// One axis of a transposed convolution as a plain one. Output pixel q * stride + phase sums input q - t times tap
/// t * stride + phase, so each phase is a convolution with every stride-th tap, backwards.
struct Upsampling {
  Slide source;
  int64_t start = 0;  ///< Of the output, within all that the taps reach.
  int64_t size = 1;

  int64_t taps() const { return ceil_div(source.reach(), source.stride); }

  /// The first q that is computed.
  int64_t first() const { return std::min(start / source.stride, taps() - 1); }

  Slide plain() const {
    const int64_t after = ceil_div(start + size, source.stride) - source.extent;
    return {.before = taps() - 1 - first(), .after = std::max<int64_t>(after, 0)};
  }

  /// Splits the weights' `axis` into [phase, tap].
  Value split(Value weights, int axis) const {
    return gather(weights, axis, tabulate(weights.graph(), {source.stride, taps()}, [&](const Dims& at) {
                    const int64_t offset = (taps() - 1 - at[1]) * source.stride + at[0];
                    return offset % source.dilation == 0 ? std::min(offset / source.dilation, source.kernel)
                                                         : source.kernel;
                  }));
  }

  Value crop(Value y, int axis) const { return slice(y, axis, start - first() * source.stride, size); }
};

/// For at least a height and a width.
std::vector<Upsampling> upsamplings_of(const Operation& op, const Dims& kernel) {
  const std::vector<Slide> slides = explicit_slides(op, kernel);
  const Integers extra = op.extents("output_padding", slides.size(), 0);
  const Integers sizes = op.extents("output_shape", slides.size(), 1);
  const AutoPad mode = auto_pad_of(op);
  std::vector<Upsampling> axes(slides.size() == 1 ? 1 : 0);
  for (size_t i = 0; i < slides.size(); ++i) {
    const Slide& slide = slides[i];
    const int64_t full = (slide.extent - 1) * slide.stride + slide.reach() + extra[i];
    if (!op.has("output_shape") && mode < AutoPad::kSameUpper) {
      axes.push_back({slide, slide.before, full - slide.before - slide.after});
      continue;
    }
    const int64_t size = op.has("output_shape") ? sizes[i] : slide.extent * slide.stride;
    const int64_t excess = std::max<int64_t>(full - size, 0);
    axes.push_back({slide, mode == AutoPad::kSameUpper ? excess / 2 : excess - excess / 2, size});
  }
  return axes;
}

/// Spreads channels [groups, phases down, phases across, rest] out over pixels, at the rank of 4 that the NPU allows.
Value spread_phases(Value y, int64_t groups, int64_t down, int64_t across) {
  const auto [batch, rows, columns] = std::tuple(y.shape()[0], y.shape()[1], y.shape()[2]);
  const int64_t channels = y.shape()[3] / (down * across);
  if (down * across == 1) return y;
  if (groups > 1) y = swap_axes(reshape(y, {batch * rows * columns, groups, down * across, channels / groups}), 1, 2);
  if (down > 1) y = swap_axes(reshape(y, {batch * rows, columns, down, across * channels}), 1, 2);
  return reshape(y, {batch, rows * down, columns * across, channels});
}

/// With zeros between the input's entries, it is a plain convolution by the kernel backwards.
Value upsample_volume(Value x, Value weights, Value bias, const std::vector<Upsampling>& axes, int64_t groups) {
  const Shape shape = weights.shape(), kernel = shape.part(2, 5);
  weights = swap_axes(reshape(weights, {groups, shape[0] / groups, shape[1], kernel.count()}), 1, 2);
  weights = reshape(slice_range(weights, 3, -1, -kMaxExtent, -1), Shape{groups * shape[1], shape[0] / groups} + kernel);
  std::vector<Slide> slides;
  for (const auto& [source, start, size] : axes) {
    const int axis = 2 + static_cast<int>(slides.size());
    slides.push_back({size + source.reach() - 1, source.kernel, 1, source.dilation});
    const Value entries =
        tabulate(x.graph(), {slides.back().extent}, [&, start = start, source = source](const Dims& at) {
          const int64_t place = at[0] + start - (source.reach() - 1);
          return place < 0 || place % source.stride != 0 ? source.extent
                                                         : std::min(place / source.stride, source.extent);
        });
    x = gather(cut_or_padded(x, axis, source.extent + 1), axis, entries);
  }
  return convolve_volume(x, weights, bias, slides, groups);
}

Value import_conv_transpose(Operation& op) {
  const Value x = op.input(0, 3, 5);
  Value weights = op.input(1, x.rank(), x.rank());
  const std::vector<Upsampling> axes = upsamplings_of(op, weights.shape().part(2, x.rank()));
  const Upsampling &height = axes[0], &width = axes[1];
  const int64_t groups = op.extent("group", 1), in = weights.shape()[0] / groups, out = weights.shape()[1];
  if (x.rank() == 5) return upsample_volume(x, weights, op.optional(2), axes, groups);
  const int64_t down = height.source.stride, across = width.source.stride;

  weights = reshape(weights, {groups, in, out, height.source.kernel, width.source.kernel});
  weights = transpose(height.split(width.split(weights, 4), 3), {0, 3, 5, 2, 4, 6, 1});
  weights = reshape(weights, {groups * down * across * out, height.taps(), width.taps(), in});
  Value bias = op.optional(2);
  if (bias)
    bias = reshape(broadcast_to(reshape(bias, {groups, 1, out}), {groups, down * across, out}), {weights.shape()[0]});

  const Value phases =
      add_op(Conv{window_of({height.plain(), width.plain()}), groups}, {to_channel_last(x), weights, bias});
  return to_channel_first(width.crop(height.crop(spread_phases(phases, groups, down, across), 1), 2), x.rank());
}

/// Depthwise, over what came before and then the input. The end of that is the next call's state.
Value import_causal_conv_with_state(Operation& op) {
  const Value x = op.input(0, 3, 3);
  const Slide slide{.kernel = op.input(1, 3, 3).shape()[2], .dilation = op.extent("dilation", 1)};
  const int64_t history = slide.reach() - 1;
  const Value all = op.optional(3) ? concat({op.input(3), x}, 2) : pad(x, {0, 0, history}, {0, 0, 0});
  op.set_output(1, slice(all, 2, x.shape()[2], history));
  const Conv conv{window_of({slide}), x.shape()[1]};
  const Value y = to_channel_first(add_op(conv, {to_channel_last(all), channel_last_weights(op), op.optional(2)}), 3);
  return op.choice("activation", {"none", "silu", "swish"}) == 0 ? y : unary(kSilu, y);
}

}  // namespace

const Operators kConvolutionOperators = {
    {"CausalConvWithState", import_causal_conv_with_state},
    {"Conv", import_conv},
    {"ConvTranspose", import_conv_transpose},
};

}  // namespace hexport::onnx
