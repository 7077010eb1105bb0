#include "core/ops/layout.h"

#include "core/ops/indexing.h"
#include "models/import/onnx/operators/algebra.h"
#include "support/common/text.h"

namespace hexport::onnx {
namespace {

Value import_reshape(Operation& op) {
  const Value x = op.input(0);
  Shape shape = to_dims(op.known_integers(1));
  for (int axis = 0; axis < std::min(shape.rank(), x.rank()); ++axis) {
    if (shape[axis] == 0 && !op.flag("allowzero")) shape[axis] = x.shape()[axis];
  }
  // Spelled out, as a -1 in the graph marks the axis that shrinks when fewer rows are run.
  const View view{x.type()};
  const Result<Type> type = Reshape{shape}.infer(Span<const View>(&view, 1));
  if (type) return reshape(x, type->shape);
  fail("{} cannot be reshaped to {}\n  the model may only work at the size at which it was exported",
       to_string(x.type()), to_string(shape));
}

Value import_flatten(Operation& op) {
  const Value x = op.input(0);
  const int axis = op.integer("axis", 1) == x.rank() ? x.rank() : op.axis(1);
  return reshape(x, {x.shape().count_before(axis), x.shape().count_after(axis - 1)});
}

Value import_squeeze(Operation& op) {
  const Value x = op.input(0);
  const Dims axes = axes_within(op.list("axes", 1), x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.rank() == 0 ? x.shape()[axis] != 1 : std::ranges::count(axes, axis) == 0) shape.push_back(x.shape()[axis]);
  }
  return reshape(x, shape);
}

Value import_unsqueeze(Operation& op) {
  Shape shape = op.input(0).shape();
  const Integers given = op.list("axes", 1);
  const int rank = joined(shape, to_dims(given)).rank();
  const Dims axes = axes_within(given, rank);
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(axes, axis) > 0) shape = inserted(shape, axis, 1);
  }
  return reshape(op.input(0), shape);
}

Value import_transpose(Operation& op) {
  const Value x = op.input(0);
  Dims order;
  for (int axis = x.rank() - 1; axis >= 0; --axis) order.push_back(axis);
  if (op.has("perm")) order = axes_within(op.attribute("perm").integers, x.rank());
  const Value y = transpose(x, order);
  if (const QuantizedWeights* source = op.constants.quantized(x)) op.constants.remember(y, source->transposed(order));
  return y;
}

Value import_concat(Operation& op) {
  const int axis = op.axis({});
  Values parts;
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    if (op.input(i).shape().count() > 0) parts.push_back(op.input(i));
  }
  return concat(parts.empty() ? op.inputs : parts, axis);
}

Value import_split(Operation& op) {
  const Value x = op.input(0);
  const int axis = op.axis(0);
  const int64_t extent = x.shape()[axis], parts = std::ssize(op.outputs);
  const Integers sizes = op.list("split", 1);
  if (parts == 0 || (!sizes.empty() && std::ssize(sizes) != parts)) fail("it needs one size for each output");
  int64_t start = 0;
  for (int64_t i = 0; i < parts; ++i) {
    op.outputs[i] = slice(x, axis, start, sizes.empty() ? std::min(ceil_div(extent, parts), extent - start) : sizes[i]);
    start += op.outputs[i].shape()[axis];
  }
  if (start != extent) fail("its parts add up to {}, not {}", start, extent);
  return op.outputs[0];
}

Value import_slice(Operation& op) {
  Value x = op.input(0);
  const Integers starts = op.list("starts", 1), ends = op.list("ends", 2);
  const Integers steps = op.optional(4) ? op.known_integers(4) : Integers(starts.size(), 1);
  if (ends.size() != starts.size() || steps.size() != starts.size())
    fail("its starts, ends and steps differ in length");
  const Dims axes = axes_or_first(op.list("axes", 3), starts.size(), x);
  for (int i = 0; i < axes.rank(); ++i) x = slice_range(x, static_cast<int>(axes[i]), starts[i], ends[i], steps[i]);
  return x;
}

Value import_expand(Operation& op) {
  const Shape shape = to_dims(op.known_integers(1));
  return broadcast_to(op.input(0), unwrap(broadcast(op.input(0).shape(), shape), to_string(shape)));
}

Value import_tile(Operation& op) {
  constexpr int64_t kMostConcatenated = 4;  // Such as RoPE's doubled tables. More copies are broadcast.
  Value x = op.input(0);
  const Dims repeats = to_dims(op.known_integers(1));
  if (!are_extents(repeats, x.rank(), 0)) fail("it needs a count for each axis of {}", to_string(x.type()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Shape shape = x.shape();
    if (repeats[axis] >= 1 && repeats[axis] <= kMostConcatenated) {
      x = concat(Values(repeats[axis], x), axis);
    } else {
      const Shape blocks{shape.count_before(axis), 1, shape.count_after(axis - 1)};
      x = reshape(broadcast_to(reshape(x, blocks), blocks.with(1, repeats[axis])),
                  shape.with(axis, shape[axis] * repeats[axis]));
    }
  }
  return x;
}

enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kWrap };

/// The entry that padding repeats at `position`, which may lie outside [0, extent).
int64_t padding_source(PadMode mode, int64_t position, int64_t extent) {
  if (mode == PadMode::kEdge || extent == 1) return std::clamp<int64_t>(position, 0, extent - 1);
  const int64_t period = mode == PadMode::kWrap ? extent : 2 * (extent - 1);
  const int64_t phase = (position % period + period) % period;
  return phase < extent ? phase : period - phase;
}

Value pad_from_inside(Value x, PadMode mode, int axis, int64_t before, int64_t after) {
  constexpr int64_t kMostSliced = 8;  // A convolution's border is a few entries. Wider ones are gathered.
  const int64_t extent = x.shape()[axis];
  if (before + after == 0) return x;
  if (extent == 0) fail("it pads an empty axis with its own entries");
  if (before + after > kMostSliced) {
    return gather(x, axis, tabulate(x.graph(), {before + extent + after}, [&](const Dims& at) {
                    return padding_source(mode, at[0] - before, extent);
                  }));
  }
  Values parts;
  const auto repeat = [&](int64_t position) {
    parts.push_back(slice(x, axis, padding_source(mode, position, extent), 1));
  };
  for (int64_t position = -before; position < 0; ++position) repeat(position);
  parts.push_back(x);
  for (int64_t position = extent; position < extent + after; ++position) repeat(position);
  return concat(parts, axis);
}

/// Crops where an amount is negative, and leaves the amounts that remain to be padded.
Value crop_negative(Value x, Dims& before, Dims& after) {
  if (!are_extents(before, x.rank(), -kMaxExtent) || !are_extents(after, x.rank(), -kMaxExtent))
    fail("its padding exceeds the limit of 2^31 - 1");
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t front = std::max<int64_t>(-before[axis], 0), back = std::max<int64_t>(-after[axis], 0);
    x = slice(x, axis, front, x.shape()[axis] - front - back);
    before[axis] += front;
    after[axis] += back;
  }
  return x;
}

Value import_pad(Operation& op) {
  Value x = op.input(0);
  const Integers pads = op.list("pads", 1);
  const Dims axes = axes_or_first(op.list("axes", 3), pads.size() / 2, x);
  Dims before = Dims::filled(x.rank(), 0), after = before;
  for (int i = 0; i < axes.rank(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.rank() + i];
  }
  x = crop_negative(x, before, after);

  const auto mode = static_cast<PadMode>(op.choice("mode", {"constant", "reflect", "edge", "wrap"}));
  if (mode == PadMode::kConstant) return pad(x, before, after, padding_value(op));
  for (int axis = 0; axis < x.rank(); ++axis) x = pad_from_inside(x, mode, axis, before[axis], after[axis]);
  return x;
}

Value import_center_crop_pad(Operation& op) {
  const Value x = op.input(0);
  const Integers sizes = op.known_integers(1);
  const Dims axes = axes_or_first(op.list("axes", 2), sizes.size(), x);
  if (!are_extents(to_dims(sizes), axes.rank(), 0)) fail("its shape is malformed");
  Dims before = Dims::filled(x.rank(), 0), after = before;
  for (int i = 0; i < axes.rank(); ++i) {
    const int64_t growth = sizes[i] - x.shape()[axes[i]];
    before[axes[i]] = growth / 2;
    after[axes[i]] = growth - growth / 2;
  }
  const Value cropped = crop_negative(x, before, after);
  return pad(cropped, before, after);
}

// These two work channel-last, where they need no rank above 4.

Value import_depth_to_space(Operation& op) {
  Value x = to_channel_last(op.input(0, 4, 4));
  const int64_t block = op.extent("blocksize");
  const Shape shape = x.shape();
  const int64_t channels = shape[3] / (block * block);
  if (op.choice("mode", {"DCR", "CRD"}) == 1) x = swap_axes(reshape(x, {shape.rows(), channels, block * block}), 1, 2);
  x = swap_axes(reshape(x, {shape[0] * shape[1], shape[2], block, block * channels}), 1, 2);
  return to_channel_first(reshape(x, {shape[0], shape[1] * block, shape[2] * block, channels}), 4);
}

Value import_space_to_depth(Operation& op) {
  Value x = to_channel_last(op.input(0, 4, 4));
  const int64_t block = op.extent("blocksize");
  const int64_t batch = x.shape()[0], rows = x.shape()[1] / block, columns = x.shape()[2] / block,
                channels = x.shape()[3];
  x = swap_axes(reshape(x, {batch * rows, block, columns, block * channels}), 1, 2);
  if (op.choice("mode", {"DCR", "CRD"}) == 1)
    x = swap_axes(reshape(x, {batch * rows * columns, block * block, channels}), 1, 2);
  return to_channel_first(reshape(x, {batch, rows, columns, block * block * channels}), 4);
}

}  // namespace

Dims axes_or_first(const Integers& axes, size_t count, Value x) {
  if (count > static_cast<size_t>(x.rank()) || (!axes.empty() && axes.size() != count))
    fail("its lists do not fit the axes of {}", to_string(x.type()));
  return axes.empty() ? Dims::iota(static_cast<int>(count)) : axes_within(axes, x.rank());
}

float padding_value(const Operation& op) {
  const std::vector<float> value = op.optional(2) ? op.known_floats(2) : std::vector<float>();
  return value.empty() ? op.real("value", 0) : value[0];
}

const Operators kLayoutOperators = {
    {"CenterCropPad", import_center_crop_pad},
    {"Concat", import_concat},
    {"DepthToSpace", import_depth_to_space},
    {"Expand", import_expand},
    {"Flatten", import_flatten},
    {"Pad", import_pad},
    {"Reshape", import_reshape},
    {"Slice", import_slice},
    {"SpaceToDepth", import_space_to_depth},
    {"Split", import_split},
    {"Squeeze", import_squeeze},
    {"Tile", import_tile},
    {"Transpose", import_transpose},
    {"Unsqueeze", import_unsqueeze},
};

}  // namespace hexport::onnx
