#include "core/ops/resize.h"

#include <cmath>

#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

/// How one axis is resampled: output i lies at origin + i * step in the input.
struct Resampling {
  int64_t extent = 1;
  int64_t size = 1;
  double scale = 1;
  double origin = 0;
  double step = 1;

  double source(int64_t index) const { return origin + static_cast<double>(index) * step; }
  bool changes() const { return size != extent || origin != 0 || step != 1; }
  Resize::Axis axis() const { return {size, static_cast<float>(origin), static_cast<float>(step)}; }
};

enum class Coordinates : uint8_t { kHalfPixel, kSymmetric, kPyTorch, kAlignCorners, kAsymmetric, kTensorFlow, kCrop };
enum class Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };

/// Far more than a double's error in a coordinate, and less than any true distance from a tie.
constexpr double kTie = 1e-9;

Coordinates coordinates_of(const Operation& op) {
  if (op.opset < 11) return Coordinates::kAsymmetric;
  return static_cast<Coordinates>(op.choice(
      "coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                         "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
}

/// Sets the origin and the step. `from` and `to` are the part of the input that kCrop shows.
void place(Resampling& axis, Coordinates coordinates, double from, double to) {
  const auto extent = static_cast<double>(axis.extent);
  const double length = axis.scale * extent;  // The output's, before it is rounded down.
  axis.step = 1 / axis.scale;
  axis.origin = axis.step / 2 - 0.5;
  switch (coordinates) {
    case Coordinates::kHalfPixel: break;
    case Coordinates::kSymmetric: axis.origin += extent / 2 * (1 - static_cast<double>(axis.size) / length); break;
    case Coordinates::kPyTorch: axis.origin = axis.size > 1 ? axis.origin : 0; break;
    case Coordinates::kAsymmetric: axis.origin = 0; break;
    case Coordinates::kTensorFlow: axis.origin += 0.5; break;
    case Coordinates::kAlignCorners:
    case Coordinates::kCrop:
      axis.origin = (axis.size == 1 && coordinates == Coordinates::kCrop ? (from + to) / 2 : from) * (extent - 1);
      // The standard's own tests align the corner of the length before rounding. PyTorch and ONNX Runtime do not.
      const double last = (coordinates == Coordinates::kCrop ? length : static_cast<double>(axis.size)) - 1;
      axis.step = axis.size > 1 ? (to - from) * (extent - 1) / last : 1;
  }
}

/// The scale of each of the axes, from whichever of the scales and the sizes the node has.
std::vector<double> scales_of(const Operation& op, const Dims& axes, bool by_size) {
  const std::vector<float> given = op.has("scales") ? op.attribute("scales").floats
                                                    : op.known_floats(by_size         ? 3
                                                                      : op.opset < 11 ? 1
                                                                                      : 2);
  if (std::ssize(given) != axes.rank()) fail("it needs a scale or a size for each axis");
  std::vector<double> scales(given.begin(), given.end());
  if (!by_size || scales.empty()) return scales;
  for (int i = 0; i < axes.rank(); ++i) scales[i] /= static_cast<double>(op.input(0).shape()[axes[i]]);
  const size_t policy = op.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy > 0) std::ranges::fill(scales, policy == 1 ? std::ranges::min(scales) : std::ranges::max(scales));
  return scales;
}

/// One for each axis of the input.
std::vector<Resampling> resamplings_of(const Operation& op) {
  const Value x = op.input(0);
  const Dims axes = op.has("axes") ? axes_within(op.attribute("axes").integers, x.rank()) : axes_from(0, x);
  const bool by_size = op.optional(3) && op.input(3).shape().count() > 0;
  const std::vector<double> scales = scales_of(op, axes, by_size);
  const Coordinates coordinates = coordinates_of(op);
  const bool crops = coordinates == Coordinates::kCrop;
  const std::vector<float> region = crops ? op.known_floats(1) : std::vector<float>();
  if (crops && region.size() != 2 * scales.size()) fail("its region needs a start and an end for each axis");

  std::vector<Resampling> all;
  for (const int64_t extent : x.shape()) all.push_back({extent, extent});
  for (int i = 0; i < axes.rank(); ++i) {
    Resampling& axis = all[axes[i]];
    axis.scale = scales[i];
    // A scale is an f32, and so is its product: 0.7f is a little under 0.7, yet makes 7 of 10.
    const double length = axis.scale * static_cast<double>(axis.extent);
    const double size = by_size ? std::round(length) : std::floor(static_cast<float>(length));
    if (std::isnan(size) || size < 1 || size > kMaxExtent)
      fail("it would resize an axis of {} to {}", axis.extent, size);
    axis.size = static_cast<int64_t>(size);
    check_computed_size({DType::kI32, {axis.size}});
    if (crops || axis.scale != 1) place(axis, coordinates, crops ? region[i] : 0, crops ? region[axes.rank() + i] : 1);
    if (!std::isfinite(axis.axis().origin) || !std::isfinite(axis.axis().step)) fail("its region is not finite");
  }
  // A scale that adds or removes no pixel moves none either, in PyTorch and in ONNX Runtime.
  if (!crops && std::ranges::all_of(all, [](const Resampling& axis) { return axis.size == axis.extent; })) {
    for (Resampling& axis : all) axis = {axis.extent, axis.extent};
  }
  return all;
}

int64_t pixel_at(double coordinate, int64_t extent) {
  return static_cast<int64_t>(std::clamp(std::floor(coordinate), 0.0, static_cast<double>(extent - 1)));
}

/// Where an output lies, computed in f32 as runtimes do. That decides ties: 4 / 0.8f is 5 there, and less in a double.
double source_in_f32(const Resampling& axis, Coordinates coordinates, int64_t index) {
  const auto x = static_cast<float>(index), scale = static_cast<float>(axis.scale);
  const auto extent = static_cast<float>(axis.extent), size = static_cast<float>(axis.size);
  if (axis.size == 1 && (coordinates == Coordinates::kPyTorch || coordinates == Coordinates::kAlignCorners)) return 0;
  switch (coordinates) {
    case Coordinates::kHalfPixel:
    case Coordinates::kPyTorch: return (x + 0.5f) / scale - 0.5f;
    case Coordinates::kSymmetric:
      return static_cast<float>(extent / 2 * (1 - size / (scale * extent)) + (x + 0.5) / scale - 0.5);
    case Coordinates::kAsymmetric: return x / scale;
    case Coordinates::kTensorFlow: return (x + 0.5f) / scale;
    case Coordinates::kAlignCorners: return x * (extent - 1) / (size - 1);
    default: return static_cast<float>(axis.source(index));
  }
}

/// An axis of Resize, which rounds down, that picks these pixels, if there is one. Its origin may have to step away
/// from a tie.
std::optional<Resize::Axis> nearest_axis(const Resampling& exact, double shift, const std::vector<int64_t>& pixels) {
  const double nudge = 0.25 / static_cast<double>(exact.size);
  for (const double away : {0.0, nudge, -nudge}) {
    Resize::Axis axis = exact.axis();
    axis.origin = static_cast<float>(std::round((exact.origin + shift + away) * 0x1p24) * 0x1p-24);
    int64_t i = 0;
    while (i < exact.size && pixel_at(axis.origin + static_cast<double>(i) * axis.step, exact.extent) == pixels[i]) ++i;
    if (i == exact.size) return axis;
  }
  return std::nullopt;
}

/// Resizes the axes that have an entry. One Resize does an image's height and width, and other axes take one each.
Value resize_axes(Value x, Resize resize, const std::map<int, Resize::Axis>& axes) {
  if (axes.empty()) return x;
  const auto axis_or_same = [&](int axis) {
    return axes.contains(axis) ? axes.at(axis) : Resize::Axis{x.shape()[axis]};
  };
  const bool channel_first = axes.begin()->first >= 2, channel_last = !axes.contains(0) && !axes.contains(3);
  if (x.rank() == 4 && (channel_first || channel_last)) {
    resize.height = axis_or_same(channel_first ? 2 : 1);
    resize.width = axis_or_same(channel_first ? 3 : 2);
    return channel_first ? to_channel_first(add_op(resize, {to_channel_last(x)}), 4) : add_op(resize, {x});
  }
  for (const auto& [axis, resampled] : axes) {
    const Shape shape = x.shape();
    resize.width = resampled;
    const Value lines = reshape(x, {shape.count_before(axis), 1, shape[axis], shape.count_after(axis)});
    x = reshape(add_op(resize, {lines}), shape.with(axis, resampled.size));
  }
  return x;
}

Value resize_nearest(const Operation& op, const std::vector<Resampling>& all) {
  const Rounding rounding = op.opset < 11
                                ? Rounding::kDown
                                : static_cast<Rounding>(op.choice(
                                      "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  constexpr double kNearHalf = 1e-6;  // ONNX Runtime takes a coordinate this near to a half for one.
  constexpr double kShifts[] = {0.5 - kNearHalf, 0.5 + kNearHalf, kTie,
                                1 - kTie};  // Each makes its rounding a rounding down.
  const double shift = kShifts[static_cast<size_t>(rounding)];
  const Coordinates coordinates = coordinates_of(op);
  Value x = op.input(0);
  std::map<int, Resize::Axis> axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!all[axis].changes()) continue;
    std::vector<int64_t> pixels(all[axis].size);
    for (int64_t index = 0; int64_t& pixel : pixels)
      pixel = pixel_at(source_in_f32(all[axis], coordinates, index++) + shift, all[axis].extent);
    if (const auto fitting = x.type().dtype == DType::kF32 ? nearest_axis(all[axis], shift, pixels) : std::nullopt) {
      axes[axis] = *fitting;
    } else {
      x = gather(x, axis, tabulate(op.graph, {all[axis].size}, [&](const Dims& at) { return pixels[at[0]]; }));
    }
  }
  return resize_axes(x, {.filter = Resize::Filter::kNearest}, axes);
}

Value resize_smoothly(const Operation& op, const std::vector<Resampling>& all, Resize::Filter filter) {
  std::map<int, Resize::Axis> axes;
  for (int axis = 0; axis < std::ssize(all); ++axis) {
    if (all[axis].changes()) axes[axis] = all[axis].axis();
  }
  const Resize resize{.filter = filter,
                      .cubic_a = op.real("cubic_coeff_a", -0.75f),
                      .antialias = op.flag("antialias"),
                      .exclude_outside = op.flag("exclude_outside")};
  return resize_axes(op.input(0), resize, axes);
}

/// Puts a constant where a crop's region leaves the input.
Value fill_outside(Value y, const std::vector<Resampling>& all, float value) {
  for (int axis = 0; axis < y.rank(); ++axis) {
    const Resampling& resampled = all[axis];
    if (!resampled.changes()) continue;
    const Value inside = tabulate(y.graph(), {resampled.size}, [&](const Dims& at) -> int64_t {
      return resampled.source(at[0]) > -kTie &&
             resampled.source(at[0]) < static_cast<double>(resampled.extent - 1) + kTie;
    });
    y = select(along(cast(inside, DType::kBool), axis, y.rank()), y, number(y, value));
  }
  return y;
}

Value import_resize(Operation& op) {
  const std::vector<Resampling> all = resamplings_of(op);
  const auto filter = static_cast<Resize::Filter>(op.choice("mode", {"nearest", "linear", "cubic"}));
  const Value y = filter == Resize::Filter::kNearest ? resize_nearest(op, all) : resize_smoothly(op, all, filter);
  return coordinates_of(op) == Coordinates::kCrop ? fill_outside(y, all, op.real("extrapolation_value", 0)) : y;
}

}  // namespace

const Operators kResizeOperators = {
    {"Resize", import_resize},
    {"Upsample", import_resize},
};

}  // namespace hexport::onnx
