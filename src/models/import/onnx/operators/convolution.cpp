#include "core/ops/conv.h"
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

Value import_conv(Operation& op) {
  const Value x = op.input(0, 3, 4);
  const Dims kernel = op.input(1, x.rank(), x.rank()).shape().part(2, x.rank());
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

/// The height and the width.
std::vector<Upsampling> upsamplings_of(const Operation& op, const Dims& kernel) {
  const std::vector<Slide> slides = explicit_slides(op, kernel);
  const Integers extra = op.extents("output_padding", slides.size(), 0);
  const Integers sizes = op.extents("output_shape", slides.size(), 1);
  const AutoPad mode = auto_pad_of(op);
  std::vector<Upsampling> axes(2 - slides.size());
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

Value import_conv_transpose(Operation& op) {
  const Value x = op.input(0, 3, 4);
  Value weights = op.input(1, x.rank(), x.rank());
  const std::vector<Upsampling> axes = upsamplings_of(op, weights.shape().part(2, x.rank()));
  const Upsampling &height = axes[0], &width = axes[1];
  const int64_t groups = op.extent("group", 1), in = weights.shape()[0] / groups, out = weights.shape()[1];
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

}  // namespace

const Operators kConvolutionOperators = {
    {"Conv", import_conv},
    {"ConvTranspose", import_conv_transpose},
};

}  // namespace hexport::onnx
