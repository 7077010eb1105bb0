#include "core/ops/resize.h"

#include <cmath>

#include "core/ops/indexing.h"

namespace hexport {
namespace {

double filter_weight(const Resize& op, double distance) {
  const double x = std::abs(distance), a = op.cubic_a;
  if (op.filter == Resize::Filter::kLinear) return std::max(1 - x, 0.0);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

/// Calls `visit(pixel, weight)` for the input pixels behind output `index`. The weights are not yet normalized.
template <class Visit>
void for_each_tap(const Resize& op, const Resize::Axis& axis, int64_t index, int64_t extent, const Visit& visit) {
  const double center = axis.origin + static_cast<double>(index) * axis.step;
  const auto clamped = [&](double pixel) { return std::clamp<int64_t>(static_cast<int64_t>(pixel), 0, extent - 1); };
  if (op.filter == Resize::Filter::kNearest) return visit(clamped(std::floor(center)), 1.0);

  const double stretch = op.antialias ? std::max(axis.step, 1.0f) : 1;
  const double reach = stretch * (op.filter == Resize::Filter::kLinear ? 1 : 2);
  for (auto pixel = static_cast<int64_t>(std::ceil(center - reach)); pixel <= center + reach; ++pixel) {
    if (op.exclude_outside && (pixel < 0 || pixel >= extent)) continue;
    if (const double weight = filter_weight(op, (pixel - center) / stretch); weight != 0) visit(clamped(pixel), weight);
  }
}

/// Whether every output pixel lies in or near the input, which also bounds the filter's width.
bool stays_near(const Resize::Axis& axis, int64_t extent) {
  const double margin = 2.0 * extent + 1;
  return extent > 0 && std::abs(axis.origin) <= margin && std::abs(axis.step) <= margin &&
         std::abs(axis.origin + (static_cast<double>(axis.size) - 1) * axis.step) <= margin;
}

}  // namespace

const char* name_of(Resize::Filter filter) {
  constexpr const char* kNames[] = {"nearest", "linear", "cubic"};
  return kNames[static_cast<size_t>(filter)];
}

Result<Type> Resize::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(1));
  const Shape& x = in[0].shape;
  HEXPORT_REQUIRE(x.rank() == 4, "the input must be [batch, height, width, channels]");
  HEXPORT_REQUIRE(stays_near(height, x[1]) && stays_near(width, x[2]), "the output lies far outside the input");
  return Type{DType::kF32, {x[0], height.size, width.size, x[3]}};
}

void Resize::reference(Inputs in, MutableView out) const {
  const View& x = in[0];
  const Dims strides = x.shape.strides();
  const int64_t channels = x.shape[3];
  auto* y = out.as<float>();
  for_each_index(out.shape.part(0, 3), [&](const Dims& at) {
    double total = 0;
    std::fill_n(y, channels, 0.0f);
    for_each_tap(*this, height, at[1], x.shape[1], [&](int64_t row, double row_weight) {
      for_each_tap(*this, width, at[2], x.shape[2], [&](int64_t column, double column_weight) {
        const auto weight = static_cast<float>(row_weight * column_weight);
        const float* pixel = x.as<float>() + offset_of({at[0], row, column}, strides);
        for (int64_t c = 0; c < channels; ++c) y[c] += weight * pixel[c];
        total += weight;
      });
    });
    for (int64_t c = 0; c < channels; ++c) y[c] /= static_cast<float>(total);
    y += channels;
  });
}

}  // namespace hexport
