#include "models/import/onnx/operators/algebra.h"

#include "core/ops/cast.h"
#include "core/ops/gather.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"

namespace hexport::onnx {

Value number(Value like, double value) {
  return like.graph().add_constant(Tensor::of<double>({}, {value}).to(like.type().dtype));
}

Value operator+(Value x, double addend) { return addend == 0 ? x : x + number(x, addend); }

Value operator*(Value x, double factor) { return factor == 1 ? x : x * number(x, factor); }

Value cast(Value x, DType dtype) { return x.type().dtype == dtype ? x : add_op(Cast{dtype}, {x}); }

Value broadcast_to(Value x, const Shape& shape) {
  if (shape.count() == x.shape().count() && broadcasts_to(x.shape(), shape)) return reshape(x, shape);
  return add_op(Broadcast{shape}, {x});
}

Value pad(Value x, const Dims& before, const Dims& after, float value) {
  const Dims none = Dims::filled(x.rank(), 0);
  return before == none && after == none ? x : add_op(Pad{before, after, value}, {x});
}

Value swap_axes(Value x, int a, int b) { return transpose(x, Dims::iota(x.rank()).with(a, b).with(b, a)); }

Value minimum(Value a, Value b) { return binary(Binary::Function::kMin, a, b); }
Value maximum(Value a, Value b) { return binary(Binary::Function::kMax, a, b); }
Value equal(Value a, Value b) { return binary(Binary::Function::kEqual, a, b); }
Value less(Value a, Value b) { return binary(Binary::Function::kLess, a, b); }
Value less_or_equal(Value a, Value b) { return binary(Binary::Function::kLessOrEqual, a, b); }
Value logical_not(Value x) { return equal(x, number(x, 0)); }
Value select(Value condition, Value a, Value b) { return add_op(Select{}, {condition, a, b}); }
Value clip(Value x, float low, float high) { return add_op(Clip{low, high}, {x}); }

Value power(Value x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  return exponent == 0.5 ? unary(kSqrt, x) : binary(Binary::Function::kPower, x, number(x, exponent));
}

Value absolute(Value x) {
  if (x.type().dtype == DType::kF32) return unary(kAbs, x);
  const Value wide = cast(x, DType::kI64);
  return cast(maximum(wide, wide * -1), x.type().dtype);
}

Value remainder_by(Value x, int64_t divisor) { return binary(Binary::Function::kRemainder, x, number(x, divisor)); }

Value affine(Value x, Value gain, Value bias) {
  const Value scaled = gain ? x * gain : x;
  return bias ? scaled + bias : scaled;
}

Value reduce(Reduce::Function function, Value x, const Dims& axes) {
  const auto is_reduced = [&](int axis) { return std::ranges::count(axes, axis) > 0; };
  for (int first = 0; first < x.rank(); ++first) {
    if (!is_reduced(first)) continue;
    int last = first;
    while (is_reduced(last + 1)) ++last;
    x = add_op(Reduce{function, first, last}, {x});
    first = last;
  }
  return x;
}

Dims axes_from(int first, Value x) { return Dims::iota(x.rank()).part(first, x.rank()); }

Shape joined(const Shape& a, const Shape& b) {
  if (a.rank() + b.rank() > kMaxRank) fail("{} axes exceed the limit of {}", a.rank() + b.rank(), kMaxRank);
  return a + b;
}

Shape inserted(const Shape& shape, int axis, int64_t extent) {
  return joined(joined(shape.part(0, axis), {extent}), shape.part(axis, shape.rank()));
}

Shape without(const Shape& shape, int axis) { return shape.part(0, axis) + shape.part(axis + 1, shape.rank()); }

Value along(Value vector, int axis, int rank) {
  return reshape(vector, Shape::filled(rank, 1).with(axis, vector.shape().count()));
}

Value flattened(Value x) { return reshape(x, {x.shape().count()}); }

Value cut_or_padded(Value x, int axis, int64_t extent) {
  const Dims none = Dims::filled(x.rank(), 0);
  const int64_t missing = extent - x.shape()[axis];
  return missing > 0 ? pad(x, none, none.with(axis, missing)) : slice(x, axis, 0, extent);
}

Value with_axis_last(Value x, int axis) { return transpose(x, without(Dims::iota(x.rank()), axis) + Dims{axis}); }

Value with_last_axis_at(Value x, int axis) {
  return transpose(x, inserted(Dims::iota(x.rank() - 1), axis, x.rank() - 1));
}

Value slice_range(Value x, int axis, int64_t start, int64_t end, int64_t step) {
  const int64_t extent = x.shape()[axis];
  if (step == 0) fail("it has a step of 0");
  if (extent == 0) return x;
  step = std::clamp(step, -extent, extent);
  const auto from_end = [&](int64_t index) { return index < 0 ? index + extent : index; };
  start = std::clamp<int64_t>(from_end(start), 0, step > 0 ? extent : extent - 1);
  end = step > 0 ? std::clamp<int64_t>(from_end(end), 0, extent) : std::clamp<int64_t>(from_end(end), -1, extent - 1);
  const int64_t count = ceil_div(std::max<int64_t>(step > 0 ? end - start : start - end, 0), std::abs(step));
  return step == 1 || count <= 1 ? slice(x, axis, start, count) : add_op(Slice{axis, start, count, step}, {x});
}

Value entry(Value x, int axis, int64_t index) { return reshape(slice(x, axis, index, 1), without(x.shape(), axis)); }

Value stack(const Values& entries, int axis) {
  if (entries.empty()) fail("it takes no steps, so its outputs have no shape");
  axis = axis_within(axis, entries[0].rank() + 1);
  Values parts;
  for (const Value x : entries) parts.push_back(reshape(x, inserted(entries[0].shape(), axis, 1)));
  return concat(parts, axis);
}

Value tabulate(Graph& graph, const Shape& shape, FunctionRef<int64_t(const Dims&)> element) {
  check_computed_size({DType::kI32, shape});
  Tensor table({DType::kI32, shape});
  int32_t* next = table.writable<int32_t>().data();
  for_each_index(shape, [&](const Dims& at) { *next++ = static_cast<int32_t>(element(at)); });
  return graph.add_constant(table);
}

Value positions(Graph& graph, int64_t count, int axis, int rank) {
  return tabulate(graph, Shape::filled(rank, 1).with(axis, count), [&](const Dims& at) { return at[axis]; });
}

Value gather(Value table, int axis, Value indices) { return add_op(Gather{axis}, {table, indices}); }

Value split_heads(Value x, int64_t heads) {
  return swap_axes(reshape(x, {x.shape()[0], x.shape()[1], heads, x.shape()[2] / heads}), 1, 2);
}

Value merge_heads(Value x) {
  return reshape(swap_axes(x, 1, 2), {x.shape()[0], x.shape()[2], x.shape()[1] * x.shape()[3]});
}

Value to_channel_last(Value x) {
  return x.rank() == 4 ? transpose(x, {0, 2, 3, 1})
                       : reshape(transpose(x, {0, 2, 1}), {x.shape()[0], 1, x.shape()[2], x.shape()[1]});
}

Value to_channel_first(Value x, int rank) {
  return rank == 4 ? transpose(x, {0, 3, 1, 2}) : transpose(reshape(x, without(x.shape(), 1)), {0, 2, 1});
}

}  // namespace hexport::onnx
