#include "core/ops/by_index.h"
#include "core/ops/cast.h"
#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "models/import/onnx/operators/algebra.h"
#include "support/common/text.h"

namespace hexport::onnx {
namespace {

/// A Slice if the indices are evenly spaced.
Value gather_known(Value x, int axis, Value indices, Integers list) {
  const int64_t extent = x.shape()[axis];
  for (int64_t& index : list) {
    if (index < -extent || index >= extent) fail("its index {} lies outside an axis of {}", index, extent);
    if (index < 0) index += extent;
  }
  const int64_t step = list.size() > 1 ? list[1] - list[0] : 1;
  const bool even = std::ranges::adjacent_find(list, [&](int64_t a, int64_t b) { return b - a != step; }) == list.end();
  if (list.empty() || step <= 0 || !even) return gather(x, axis, indices);
  const int64_t count = std::ssize(list);
  const Value sliced = step == 1 ? slice(x, axis, list[0], count) : add_op(Slice{axis, list[0], count, step}, {x});
  return reshape(sliced, joined(joined(x.shape().part(0, axis), indices.shape()), x.shape().part(axis + 1, x.rank())));
}

Value import_gather(Operation& op) {
  const Value x = op.input(0), indices = op.input(1);
  return indices.is_constant() ? gather_known(x, op.axis(0), indices, op.known_integers(1))
                               : gather(x, op.axis(0), indices);
}

Value import_gather_elements(Operation& op) {
  Value x = op.input(0);
  const Value indices = op.input(1, x.rank(), x.rank());
  const int axis = op.axis(0);
  const Value picks = op.lengths.of(x)[axis].length ? from_start(op, indices, x, axis) : indices;
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis) continue;
    if (indices.shape()[other] > x.shape()[other] && !op.lengths.varies(indices))
      fail("its indices are larger than its data");
    x = cut_or_padded(x, other, indices.shape()[other]);
  }
  return op.lengths.with(add_op(GatherElements{axis}, {x, picks}), op.lengths.of(indices));
}

Value import_gather_nd(Operation& op) {
  const auto [table, offsets, extents] = rows_of(op);
  return op.lengths.with(reshape(gather(table, 0, offsets), capacity_of(extents)), extents);
}

/// Its flat indices, in order.
Value where_true(const Operation& op, Value condition) {
  Value mask = cast(condition, DType::kBool);
  for (int axis = 0; axis < mask.rank(); ++axis) {
    if (op.lengths.of(condition)[axis].length) mask = minimum(mask, op.lengths.counts(condition, axis));
  }
  return op.lengths.find_true(mask);
}

Value import_compress(Operation& op) {
  const Value kept = where_true(op, op.input(1, 1, 1));
  if (!op.has("axis") && op.lengths.varies(op.input(0)) && op.input(0).rank() > 1) refuse_varying(op, 0);
  const Value x = op.has("axis") ? op.input(0) : flattened(op.input(0));
  const int axis = op.has("axis") ? op.axis({}) : 0;
  op.constants.fold();
  Extents extents = op.lengths.of(x);
  extents[axis] = op.lengths.of(kept)[0];
  return op.lengths.with(
      kept.is_constant() ? gather_known(x, axis, kept, elements_of<int64_t>(kept.tensor())) : gather(x, axis, kept),
      extents);
}

Value import_non_zero(Operation& op) {
  const Value x = op.input(0, 1), found = where_true(op, x), offsets = cast(found, DType::kI64);
  const Dims strides = x.shape().strides();
  Values coordinates;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Value steps = strides[axis] == 1 ? offsets : offsets / number(offsets, strides[axis]);
    coordinates.push_back(axis == 0 ? steps : remainder_by(steps, x.shape()[axis]));
  }
  return op.lengths.with(stack(coordinates, 0), {{x.rank()}, op.lengths.of(found)[0]});
}

Value import_reverse_sequence(Operation& op) {
  const Value x = op.input(0, 2);
  const int time = axis_within(op.integer("time_axis", 0), 2), batch = axis_within(op.integer("batch_axis", 1), 2);
  const Value step = positions(op.graph, x.shape()[time], time, x.rank());
  const Value length = along(cast(op.input(1), DType::kI32), batch, x.rank());
  const Value source = select(less(step, length), length - step + -1, step);
  return add_op(GatherElements{time}, {x, broadcast_to(source, x.shape())});
}

}  // namespace

bool are_chosen(Value indices) {
  while ((indices.op().has(kMovesValues) && indices.inputs().size() == 1) || indices.is<Cast>())
    indices = indices.input(0);
  return indices.op().has(kChooses);
}

Value from_start(const Operation& op, Value indices, Value table, int axis) {
  const Value wide = cast(indices, DType::kI64);
  if (are_chosen(indices)) return wide;
  return select(less(wide, number(wide, 0)), wide + op.lengths.length_of(op.lengths.of(table)[axis]), wide);
}

Rows rows_of(const Operation& op) {
  const Value x = op.input(0), indices = op.input(1, 1);
  const int last = indices.rank() - 1, batch_axes = axis_within(op.integer("batch_dims", 0), indices.rank());
  const int64_t indexed = batch_axes + indices.shape()[last];
  if (indexed > x.rank() || x.shape().part(0, batch_axes) != indices.shape().part(0, batch_axes))
    fail("indices {} do not fit {}", to_string(indices.type()), to_string(x.type()));
  const Shape outer = x.shape().part(0, indexed), row_shape = x.shape().part(indexed, x.rank());
  const Value table = reshape(x, {outer.count(), row_shape.count()});
  const Dims strides = outer.strides();

  const Shape batches = outer.part(0, batch_axes) + Shape::filled(last - batch_axes, 1);
  Value offsets =
      cast(tabulate(op.graph, batches, [&](const Dims& at) { return offset_of(at.part(0, batch_axes), strides); }),
           DType::kI64);
  for (int axis = batch_axes; axis < indexed; ++axis)
    offsets = offsets + from_start(op, entry(indices, last, axis - batch_axes), x, axis) * strides[axis];
  Extents extents = op.lengths.of(indices);
  const Extents own = op.lengths.of(x);
  if (extents.back().length) refuse_varying(op, 1);
  extents.pop_back();
  extents.insert(extents.end(), own.begin() + indexed, own.end());
  return {table, broadcast_to(offsets, indices.shape().part(0, last)), extents};
}

const Operators kGatherOperators = {
    {"Compress", import_compress},  {"Gather", import_gather},    {"GatherElements", import_gather_elements},
    {"GatherND", import_gather_nd}, {"NonZero", import_non_zero}, {"ReverseSequence", import_reverse_sequence},
};

}  // namespace hexport::onnx
