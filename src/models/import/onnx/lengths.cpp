#include "models/import/onnx/lengths.h"

#include "core/ops/by_index.h"
#include "core/ops/choose.h"
#include "core/ops/layout.h"
#include "models/import/onnx/operators/algebra.h"
#include "support/common/collect.h"

namespace hexport::onnx {

Shape capacity_of(const Extents& extents) { return to_dims(collect(extents, &Extent::most)); }

Extents Lengths::of(Value x) const {
  return varies(x) ? extents_.at(x.id()) : collect(x.shape(), [](int64_t extent) { return Extent{extent}; });
}

Value Lengths::with(Value x, const Extents& extents) {
  const Value given = x;
  for (int axis = 0; axis < x.rank(); ++axis) x = cut_or_padded(x, axis, extents.at(axis).most);
  const auto is_fixed = [](const Extent& extent) { return !extent.length; };
  if (std::ranges::all_of(extents, is_fixed) && !varies(x)) return x;
  if (x == given) x = add_op(Reshape{x.shape()}, {x});  // Other readers of it keep the extents that it had.
  if (!std::ranges::all_of(extents, is_fixed)) extents_[x.id()] = extents;
  return x;
}

std::optional<Extent> Lengths::measure(Value scalar) {
  const Value length = reshape(cast(scalar, DType::kI64), {});
  constants_.fold();
  const Bounds::Known& known = *bounds_.of(length);
  const double low = known.low.values<double>()[0], high = known.high.values<double>()[0];
  const auto origin = static_cast<NodeId>(known.origin.values<double>()[0]);
  if (high > kMaxExtent) return std::nullopt;
  if (low == high) return Extent{static_cast<int64_t>(high)};
  if (origin != kNoNode) return Extent{static_cast<int64_t>(high), graph_.value(origin)};
  return measure(maximum(length, number(length, 0)), static_cast<int64_t>(std::max(high, 0.0)));
}

Extent Lengths::measure(Value scalar, int64_t most) {
  if (most == 0) return {0};
  const Value length = reshape(cast(scalar, DType::kI64), {});
  bounds_.declare(length, most);
  return {most, length};
}

Value Lengths::length_of(const Extent& extent) const {
  return extent.length ? extent.length : graph_.add_constant(Tensor::of<int64_t>({}, {extent.most}));
}

Value Lengths::shape_of(Value x) const {
  if (varies(x)) return stack(collect(of(x), [&](const Extent& extent) { return length_of(extent); }), 0);
  return graph_.add_constant(Tensor::of({x.rank()}, Integers(x.shape().begin(), x.shape().end())));
}

Value Lengths::counts(Value x, int axis) const {
  return less(positions(graph_, x.shape()[axis], axis, x.rank()), cast(length_of(of(x)[axis]), DType::kI32));
}

Value Lengths::filled(Value x, int axis, double value) const {
  return of(x)[axis].length ? select(counts(x, axis), x, number(x, value)) : x;
}

Value Lengths::settled(Value x) {
  if (extents_.empty() || !x || x.is_constant() || varies(x)) return x;
  constants_.fold();
  const Bounds::Known* known = bounds_.of(x);
  if (known == nullptr || !std::ranges::equal(known->low.values<double>(), known->high.values<double>())) return x;
  return graph_.add_constant(known->low.to(x.type().dtype));
}

Value Lengths::as_output(Value x) const { return varies(x) ? add_op(Shorten{}, {x, shape_of(x)}) : x; }

Value Lengths::find_true(Value mask) {
  Value& found = found_[mask.id()];
  if (!found) found = up_to_end(add_op(FindTrue{}, {flattened(mask)}));
  return found;
}

Value Lengths::up_to_end(Value indices) {
  const Value count = reduce(Reduce::Function::kSum, cast(less(number(indices, -1), indices), DType::kI32), {0});
  constants_.fold();
  if (count.is_constant()) return slice(indices, 0, 0, count.tensor().values<int32_t>()[0]);
  return with(indices, {measure(count, indices.shape()[0])});
}

}  // namespace hexport::onnx
