#include "core/ops/indexing.h"
#include "core/ops/layout.h"
#include "models/import/onnx/operators/algebra.h"
#include "support/common/text.h"

namespace hexport::onnx {
namespace {

/// Indices as i64 that count from the start.
Value from_start(Value indices, int64_t extent) {
  const Value wide = cast(indices, DType::kI64);
  return select(less(wide, number(wide, 0)), wide + extent, wide);
}

Value flattened(Value x) { return reshape(x, {x.shape().count()}); }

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

/// For GatherElements and ScatterElements: the elements of x that the indices name, counted row by row.
Value element_offsets(const Operation& op) {
  const Value x = op.input(0), indices = op.input(1, x.rank(), x.rank());
  const int axis = op.axis(0);
  for (int other = 0; other < x.rank(); ++other) {
    if (other != axis && indices.shape()[other] > x.shape()[other]) fail("its indices are larger than its data");
  }
  const Dims strides = x.shape().strides();
  const Value lines =
      tabulate(op.graph, indices.shape().with(axis, 1), [&](const Dims& at) { return offset_of(at, strides); });
  return from_start(indices, x.shape()[axis]) * strides[axis] + cast(lines, DType::kI64);
}

/// For GatherND and ScatterND: x as a table, and the rows of it that the tuples of indices name.
struct Rows {
  Value table;
  Value offsets;
  Shape row_shape;
};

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
    offsets = offsets + from_start(entry(indices, last, axis - batch_axes), outer[axis]) * strides[axis];
  return {table, offsets, row_shape};
}

Value import_gather_nd(Operation& op) {
  const auto [table, offsets, row_shape] = rows_of(op);
  return reshape(gather(table, 0, offsets), joined(offsets.shape(), row_shape));
}

/// Writes rows into a table at known offsets, by gathering from both. Each round takes at most one update for a row.
Value scatter_rows(const Operation& op, Value table, Value offsets) {
  constexpr size_t kMostRounds = 64;  // Each is a pass over the whole table.
  constexpr Binary::Function kCombine[] = {Binary::Function::kAdd, Binary::Function::kMultiply, Binary::Function::kMax,
                                           Binary::Function::kMin};
  const size_t reduction = op.choice("reduction", {"none", "add", "mul", "max", "min"});
  op.require_known(1);
  op.constants.fold();
  const Tensor targets = offsets.tensor();
  const int64_t rows = table.shape()[0];
  check_computed_size({DType::kI64, {rows}});

  std::vector<std::unordered_map<int64_t, int64_t>> rounds(1);
  int64_t source = rows;
  for (const int64_t row : targets.values<int64_t>()) {
    if (row < 0 || row >= rows) fail("an index lies outside {}", to_string(op.input(0).type()));
    size_t round = 0;
    while (reduction > 0 && round < rounds.size() && rounds[round].contains(row)) ++round;
    if (round == kMostRounds) fail("it updates one element more than the limit of {} times", kMostRounds);
    rounds.resize(std::max(rounds.size(), round + 1));
    rounds[round][row] = source++;
  }
  const Value updates = reshape(op.input(2), {targets.count(), table.shape()[1]});
  for (const auto& round : rounds) {
    const Value sources =
        tabulate(op.graph, {rows}, [&](const Dims& at) { return round.contains(at[0]) ? round.at(at[0]) : at[0]; });
    const Value written = gather(concat({table, updates}, 0), 0, sources);
    const Value untouched = along(less(sources, number(sources, rows)), 0, 2);
    table = reduction == 0 ? written : select(untouched, table, binary(kCombine[reduction - 1], table, written));
    op.constants.fold();  // Counts this round's indices against the limits before the next makes as many.
  }
  return reshape(table, op.input(0).shape());
}

Value import_scatter_elements(Operation& op) { return scatter_rows(op, along(op.input(0), 0, 2), element_offsets(op)); }

Value import_scatter_nd(Operation& op) {
  const Rows rows = rows_of(op);
  return scatter_rows(op, rows.table, rows.offsets);
}

Integers nonzero_offsets(const Tensor& tensor) {
  const Tensor mask = tensor.to(DType::kBool);
  Integers offsets;
  for (int64_t i = 0; i < mask.count(); ++i) {
    if (mask.values<uint8_t>()[i] != 0) offsets.push_back(i);
  }
  return offsets;
}

Value import_compress(Operation& op) {
  const Integers kept = nonzero_offsets(op.known(1));
  const Value indices = op.graph.add_constant(Tensor::of({std::ssize(kept)}, kept));
  return op.has("axis") ? gather_known(op.input(0), op.axis({}), indices, kept)
                        : gather_known(flattened(op.input(0)), 0, indices, kept);
}

Value import_non_zero(Operation& op) {
  const Integers offsets = nonzero_offsets(op.known(0));
  const Shape shape = op.input(0).shape();
  const Dims strides = shape.strides();
  return cast(tabulate(op.graph, {shape.rank(), std::ssize(offsets)},
                       [&](const Dims& at) { return offsets[at[1]] / strides[at[0]] % shape[at[0]]; }),
              DType::kI64);
}

}  // namespace

const Operators kGatherOperators = {
    {"Compress", import_compress},
    {"Gather", import_gather},
    {"GatherElements", [](Operation& op) { return gather(flattened(op.input(0)), 0, element_offsets(op)); }},
    {"GatherND", import_gather_nd},
    {"NonZero", import_non_zero},
    {"Scatter", import_scatter_elements},
    {"ScatterElements", import_scatter_elements},
    {"ScatterND", import_scatter_nd},
};

}  // namespace hexport::onnx
