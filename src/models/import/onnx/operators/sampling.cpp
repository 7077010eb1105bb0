#include "core/ops/product.h"
#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

enum class Interpolation : uint8_t { kNearest, kLinear, kCubic };
enum class Beyond : uint8_t { kZeros, kBorder, kReflection };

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
  constexpr Interpolation kByName[] = {Interpolation::kLinear, Interpolation::kLinear, Interpolation::kNearest,
                                       Interpolation::kCubic, Interpolation::kCubic};
  const Interpolation interpolation = kByName[op.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})];
  const auto beyond = static_cast<Beyond>(op.choice("padding_mode", {"zeros", "border", "reflection"}));
  const double low = op.flag("align_corners") ? 0 : -0.5, span = static_cast<double>(extent - 1) - 2 * low;

  std::vector<Tap> taps = taps_around((normalized + 1) * (span / 2) + low, interpolation);
  for (auto& [pixel, weight] : taps) {
    const Value inside =
        clip(beyond == Beyond::kReflection ? reflected(pixel, low, span) : pixel, 0, static_cast<float>(extent - 1));
    if (beyond == Beyond::kZeros) weight = weight * cast(equal(inside, pixel), DType::kF32);
    pixel = cast(inside, DType::kI32);
  }
  return taps;
}

Value import_grid_sample(Operation& op) {
  const Value x = op.input(0, 3, 5), grid = op.input(1, x.rank(), x.rank());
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
    {"GridSample", import_grid_sample},
};

}  // namespace hexport::onnx
