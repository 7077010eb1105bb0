#include "core/ops/conv.h"
#include "core/ops/product.h"
#include "core/ops/sample.h"
#include "models/import/onnx/operators/algebra.h"
#include "models/import/onnx/operators/window.h"

namespace hexport::onnx {
namespace {

enum class Interpolation : uint8_t { kNearest, kLinear, kCubic };
enum class Beyond : uint8_t { kZeros, kBorder, kReflection };

Interpolation interpolation_of(const Operation& op) {
  using enum Interpolation;
  constexpr Interpolation kByName[] = {kLinear, kLinear, kNearest, kCubic, kCubic};
  return kByName[op.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})];
}

Beyond beyond_of(const Operation& op) {
  return static_cast<Beyond>(op.choice("padding_mode", {"zeros", "border", "reflection"}));
}

/// For each point that is sampled: one of the pixels that it blends, and that pixel's share.
struct Tap {
  Value pixel;
  Value weight;
};

/// Keys' cubic with a = -0.75, at a distance of up to 1 if `near`, and otherwise of 1 to 2.
Value cubic_weight(Value distance, bool near) {
  constexpr double kA = -0.75;
  if (near) return (distance * (kA + 2) + -(kA + 3)) * distance * distance + 1;
  return (((distance + -5) * distance + 8) * distance + -4) * kA;
}

std::vector<Tap> taps_around(Value coordinate, Interpolation interpolation) {
  if (interpolation == Interpolation::kNearest) return {{unary(kRound, coordinate), number(coordinate, 1)}};
  const Value left = unary(kFloor, coordinate), past = coordinate - left, ahead = number(past, 1) - past;
  if (interpolation == Interpolation::kLinear) return {{left, ahead}, {left + 1, past}};
  return {{left + -1, cubic_weight(past + 1, false)},
          {left, cubic_weight(past, true)},
          {left + 1, cubic_weight(ahead, true)},
          {left + 2, cubic_weight(ahead + 1, false)}};
}

/// Folds coordinates back into [low, low + span].
Value reflected(Value coordinate, double low, double span) {
  if (span == 0) return coordinate * 0;
  const Value phase = binary(Binary::Function::kRemainder, absolute(coordinate + -low), number(coordinate, 2 * span));
  return number(phase, low + span) - absolute(phase + -span);
}

/// The taps along one axis, for coordinates from -1 to 1. Their pixels are i32, and inside the axis.
std::vector<Tap> taps_along(const Operation& op, Value normalized, int64_t extent) {
  const Beyond beyond = beyond_of(op);
  const double low = op.flag("align_corners") ? 0 : -0.5, span = static_cast<double>(extent - 1) - 2 * low;

  std::vector<Tap> taps = taps_around((normalized + 1) * (span / 2) + low, interpolation_of(op));
  for (auto& [pixel, weight] : taps) {
    const Value inside =
        clip(beyond == Beyond::kReflection ? reflected(pixel, low, span) : pixel, 0, static_cast<float>(extent - 1));
    if (beyond == Beyond::kZeros) weight = weight * cast(equal(inside, pixel), DType::kF32);
    pixel = cast(inside, DType::kI32);
  }
  return taps;
}

Value sample_stepwise(const Operation& op, Value x, Value grid) {
  const int64_t batch = x.shape()[0], channels = x.shape()[1];
  const int last = x.rank() - 1;
  const Shape points = grid.shape().part(1, last);
  const Value coordinates = reshape(grid, {batch, points.count(), last - 1});

  // Axis by axis, each tap becomes several, and its pixel a row of x as [batch * pixels, channels].
  std::vector<Tap> taps{{positions(op.graph, batch, 0, 2), number(x, 1)}};
  for (int axis = 2; axis <= last; ++axis) {
    std::vector<Tap> combined;
    for (const Tap& inner : taps_along(op, entry(coordinates, 2, last - axis), x.shape()[axis])) {
      for (const Tap& outer : taps)
        combined.push_back({outer.pixel * x.shape()[axis] + inner.pixel, outer.weight * inner.weight});
    }
    taps = std::move(combined);
  }
  const int64_t pixels = x.shape().count_after(1);
  const Value rows = reshape(swap_axes(reshape(x, {batch, channels, pixels}), 1, 2), {batch * pixels, channels});
  Value sum;
  for (const auto& [pixel, weight] : taps)
    sum = affine(gather(rows, 0, pixel), reshape(weight, weight.shape() + Shape{1}), sum);
  return reshape(swap_axes(sum, 1, 2), Shape{batch, channels} + points);
}

Value import_grid_sample(Operation& op) {
  const Value x = op.input(0, 3, 5), grid = op.input(1, x.rank(), x.rank());
  if (x.rank() != 4 || interpolation_of(op) == Interpolation::kCubic || beyond_of(op) == Beyond::kReflection)
    return sample_stepwise(op, x, grid);
  const GridSample sample{interpolation_of(op) == Interpolation::kNearest, beyond_of(op) == Beyond::kBorder,
                          op.flag("align_corners")};
  return to_channel_first(add_op(sample, {to_channel_last(x), grid}), 4);
}

Value import_roi_align(Operation& op) {
  if (op.lengths.varies(op.input(0))) refuse_varying(op, 0);
  const bool centred =
      op.opset >= 16 && op.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  const RoiAlign align{op.extent("output_height", 1), op.extent("output_width", 1), op.integer("sampling_ratio", 0),
                       centred ? 0.0f : 1.0f, op.choice("mode", {"avg", "max"}) == 1};
  const Value regions = op.input(1, 2, 2), images = op.lengths.filled(op.input(2, 1, 1), 0, -1);
  const Value pooled =
      add_op(align, {to_channel_last(op.input(0, 4, 4)), regions * op.real("spatial_scale", 1) + (centred ? -0.5 : 0),
                     op.lengths.varies(regions) ? cut_or_padded(images, 0, regions.shape()[0]) : images});
  const Value y = to_channel_first(pooled, 4);
  Extents extents = op.lengths.of(y);
  extents[0] = op.lengths.of(regions)[0];
  return op.lengths.with(y, extents);
}

/// Each tap samples the image at its offset. A kernel of one row then weighs the taps of each position.
Value import_deform_conv(Operation& op) {
  const Value x = to_channel_last(op.input(0, 4, 4)), weights = op.input(1, 4, 4);
  const std::vector<Slide> slides = explicit_slides(op, weights.shape().part(2, 4));
  const Shape places{slides[0].positions(), slides[1].positions()};
  const int64_t batch = x.shape()[0], groups = op.extent("offset_group", 1), width = x.shape()[3] / groups;
  const int64_t taps = weights.shape().count_after(1);
  const auto by_position = [&](Value each, int64_t parts) {
    return transpose(reshape(each, {batch * groups, taps, parts, places.count()}), {0, 3, 1, 2});
  };
  Values coordinates;
  for (const int axis : {1, 0}) {
    const Value centres = tabulate(op.graph, joined(places, {slides[0].kernel, slides[1].kernel}),
                                   [&](const Dims& at) { return slides[axis].source(at[axis], at[axis + 2]); });
    const Value pixel =
        slice(by_position(op.input(2), 2), 3, axis, 1) + reshape(cast(centres, DType::kF32), {places.count(), taps, 1});
    coordinates.push_back((pixel + 0.5) * (2.0 / slides[axis].extent) + -1);
  }
  const Value images = reshape(swap_axes(reshape(x, {batch, x.shape().part(1, 3).count(), groups, width}), 1, 2),
                               {batch * groups, x.shape()[1], x.shape()[2], width});
  const Value sampled = affine(add_op(GridSample{}, {images, concat(coordinates, 3)}),
                               op.optional(4) ? by_position(op.input(4), 1) : Value(), {});
  const Value rows = reshape(swap_axes(reshape(sampled, {batch, groups, places.count() * taps, width}), 1, 2),
                             {batch, places[0], places[1] * taps, x.shape()[3]});
  const Value kernel = reshape(transpose(weights, {0, 2, 3, 1}), {weights.shape()[0], 1, taps, weights.shape()[1]});
  return to_channel_first(add_op(Conv{{.strides = {1, taps}}, op.extent("group", 1)}, {rows, kernel, op.optional(3)}),
                          4);
}

Value import_affine_grid(Operation& op) {
  const Value theta = op.input(0, 3, 3);
  const Shape size = to_dims(op.known_integers(1));
  if (size.rank() < 4 || !are_extents(size, size.rank(), 1)) fail("its size must be that of an image or a volume");
  const Shape points = size.part(2, size.rank());
  const bool aligned = op.flag("align_corners");

  // Rows (x, y, 1), with each coordinate from -1 to 1.
  Values columns;
  for (int axis = points.rank() - 1; axis >= 0; --axis) {
    const double step = 2.0 / static_cast<double>(aligned ? std::max<int64_t>(points[axis] - 1, 1) : points[axis]);
    const Value steps = cast(positions(op.graph, points[axis], axis, points.rank()), DType::kF32);
    columns.push_back(broadcast_to(steps * step + (aligned ? -1 : step / 2 - 1), points));
  }
  columns.push_back(broadcast_to(number(theta, 1), points));
  const Value rows = reshape(stack(columns, -1), {points.count(), points.rank() + 1});
  return reshape(add_op(MatMul{true}, {rows, theta}), Shape{theta.shape()[0]} + points + Shape{points.rank()});
}

}  // namespace

const Operators kSamplingOperators = {
    {"AffineGrid", import_affine_grid},
    {"DeformConv", import_deform_conv},
    {"GridSample", import_grid_sample},
    {"RoiAlign", import_roi_align},
    {"com.microsoft.GridSample", import_grid_sample},
};

}  // namespace hexport::onnx
