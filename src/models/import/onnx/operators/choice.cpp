#include "core/ops/by_index.h"
#include "core/ops/choose.h"
#include "core/ops/layout.h"
#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

/// The first input with its axis last, and with padding that loses to any entry.
Value contenders(const Operation& op, int axis, bool largest) {
  const Value x = op.lengths.filled(op.input(0), axis, largest ? -kInfinity : kInfinity);
  return with_axis_last(is_computable(x.type().dtype) ? x : cast(x, DType::kI32), axis);
}

Value import_top_k(Operation& op) {
  const int axis = op.axis(-1);
  const bool largest = op.flag("largest", true);
  Extents extents = op.lengths.of(op.input(0));
  if (!op.optional(1) || op.is_known(1)) {
    extents[axis] = {op.optional(1) ? op.known_integer(1) : op.integer("k")};
  } else {
    const Value k = op.input(1), most = number(k, extents[axis].most);
    extents[axis] = *op.lengths.measure(minimum(k, most));
  }
  const Value rows = contenders(op, axis, largest), indices = add_op(TopK{extents[axis].most, largest}, {rows});
  const Value values = cast(add_op(GatherElements{rows.rank() - 1}, {rows, indices}), op.input(0).type().dtype);
  op.set_output(1, op.lengths.with(cast(with_last_axis_at(indices, axis), DType::kI64), extents));
  return op.lengths.with(with_last_axis_at(values, axis), extents);
}

template <bool kLargest>
Value import_arg(Operation& op) {
  const int axis = op.axis(0);
  const Value index = position_of_extreme(contenders(op, axis, kLargest), kLargest, op.flag("select_last_index"));
  Extents extents = op.lengths.of(op.input(0));
  extents[axis] = {1};
  if (!op.flag("keepdims", true)) extents.erase(extents.begin() + axis);
  return op.lengths.with(cast(reshape(index, capacity_of(extents)), DType::kI64), extents);
}

/// From centres and sizes, if that is how the node has them.
Value as_corners(const Operation& op, Value boxes) {
  if (!op.flag("center_point_box")) return boxes;
  const Value centres = slice(boxes, 2, 0, 2), reach = slice(boxes, 2, 2, 2) * 0.5;
  return concat({centres - reach, centres + reach}, 2);
}

/// Its result has a row (batch, class, box) for each box that is kept.
Value import_non_max_suppression(Operation& op) {
  const Value given = op.input(1, 3, 3), scores = op.lengths.filled(given, 2, -kInfinity);
  if (op.lengths.of(given)[0].length || op.lengths.of(given)[1].length) refuse_varying(op, 1);
  const int64_t batch = scores.shape()[0], classes = scores.shape()[1], count = scores.shape()[2];
  const Value boxes = op.lengths.varies(given) ? cut_or_padded(op.input(0, 3, 3), 1, count) : op.input(0, 3, 3);
  const int64_t most = !op.optional(2)  ? 0
                       : op.is_known(2) ? std::clamp<int64_t>(op.known_integer(2), 0, count)
                                        : count;
  const Value overlap = op.optional(3) ? op.input(3) : number(scores, 0);
  const Value least = op.optional(4) ? op.input(4) : number(scores, -kInfinity);
  Value kept = slice(add_op(Suppress{most}, {as_corners(op, boxes), scores, overlap, least}), 2, 0, most);
  if (op.optional(2) && !op.is_known(2)) {
    const Value rank = cast(positions(op.graph, most, 2, 3), DType::kI64);
    kept = select(less(rank, reshape(op.input(2), {})), kept, number(kept, -1));
  }

  kept = flattened(kept);
  const bool is_one_list = batch * classes == 1;
  const Value found = is_one_list ? op.lengths.up_to_end(kept) : op.lengths.find_true(less(number(kept, -1), kept));
  const Value list = is_one_list ? broadcast_to(number(found, 0), found.shape()) : found / number(found, most);
  const Values columns = {list / number(list, classes), remainder_by(list, classes),
                          is_one_list ? found : gather(kept, 0, found)};
  return op.lengths.with(cast(stack(columns, 1), DType::kI64), {op.lengths.of(found)[0], {3}});
}

}  // namespace

Value position_of_extreme(Value rows, bool largest, bool last) {
  const int64_t count = rows.shape()[-1];
  if (!last || count == 0) return add_op(TopK{1, largest}, {rows});
  const Value backwards = add_op(TopK{1, largest}, {add_op(Slice{rows.rank() - 1, count - 1, count, -1}, {rows})});
  return number(backwards, count - 1) - backwards;
}

const Operators kChoiceOperators = {
    {"ArgMax", import_arg<true>},
    {"ArgMin", import_arg<false>},
    {"NonMaxSuppression", import_non_max_suppression},
    {"TopK", import_top_k},
};

}  // namespace hexport::onnx
