#include "core/ops/normalize.h"
#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

using Reduction = Value (*)(Value x, const Dims& axes);

template <Reduce::Function kFunction>
Value plain_reduction(Value x, const Dims& axes) {
  const DType dtype = x.type().dtype;
  return cast(reduce(kFunction, is_computable(dtype) ? x : cast(x, DType::kI32), axes), dtype);
}

constexpr Reduction kSumOf = plain_reduction<Reduce::Function::kSum>;
constexpr Reduction kMaxOf = plain_reduction<Reduce::Function::kMax>;
constexpr Reduction kMinOf = plain_reduction<Reduce::Function::kMin>;

Value reduce_l1(Value x, const Dims& axes) { return kSumOf(absolute(x), axes); }
Value reduce_squares(Value x, const Dims& axes) { return kSumOf(x * x, axes); }
Value reduce_l2(Value x, const Dims& axes) { return unary(kSqrt, reduce_squares(x, axes)); }
Value reduce_log_sum(Value x, const Dims& axes) { return unary(kLog, kSumOf(x, axes)); }

Value reduce_log_sum_exp(Value x, const Dims& axes) {
  // Kept finite, as infinity less itself would be NaN.
  const Value largest = clip(kMaxOf(x, axes), std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max());
  return reduce_log_sum(unary(kExp, x - largest), axes) + largest;
}

Value drop_unless_kept(const Operation& op, Value reduced, const Dims& axes) {
  if (op.flag("keepdims", true)) return reduced;
  Shape shape;
  for (int axis = 0; axis < reduced.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(reduced.shape()[axis]);
  }
  return reshape(reduced, shape);
}

template <Reduction kReduction>
Value import_reduction(Operation& op) {
  const Value x = op.input(0);
  Dims axes = axes_within(op.list("axes", 1), x.rank());
  if (axes.rank() == 0 && !op.flag("noop_with_empty_axes")) axes = axes_from(0, x);
  return drop_unless_kept(op, kReduction(x, axes), axes);
}

/// Adds ever longer shifts of the sums so far, which takes a logarithmic number of ops.
template <Binary::Function kFunction, int kNeutral>
Value import_cumulative(Operation& op) {
  Value sums = op.input(0);
  const int axis = axis_within(op.known_integer(1), sums.rank());
  const int64_t extent = sums.shape()[axis];
  const Dims none = Dims::filled(sums.rank(), 0);
  const auto shifted = [&](int64_t by) {
    return op.flag("reverse") ? pad(slice(sums, axis, by, extent - by), none, none.with(axis, by), kNeutral)
                              : pad(slice(sums, axis, 0, extent - by), none.with(axis, by), none, kNeutral);
  };
  if (op.flag("exclusive") && extent > 0) sums = shifted(1);
  for (int64_t by = 1; by < extent; by *= 2) sums = binary(kFunction, sums, shifted(by));
  return sums;
}

/// Before opset 13, these operators took everything from the axis on as one.
template <Value (*kAlongAxis)(Value, int)>
Value import_softmax_like(Operation& op) {
  const Value x = op.input(0);
  const int axis = op.axis(op.opset < 13 ? 1 : -1);
  if (op.opset >= 13) return kAlongAxis(x, axis);
  const Shape merged = x.shape().part(0, axis) + Shape{x.shape().count_after(axis - 1)};
  return reshape(kAlongAxis(reshape(x, merged), axis), x.shape());
}

Value softmax_along(Value x, int axis) { return with_last_axis_at(add_op(Softmax{}, {with_axis_last(x, axis)}), axis); }

Value log_softmax_along(Value x, int axis) {
  const Value shifted = x - kMaxOf(x, {axis});
  return shifted - reduce_log_sum(unary(kExp, shifted), {axis});
}

Value hardmax_along(Value x, int axis) {
  const Value largest = with_last_axis_at(position_of_extreme(with_axis_last(x, axis), true), axis);
  return cast(equal(largest, positions(x.graph(), x.shape()[axis], axis, x.rank())), DType::kF32);
}

}  // namespace

const Operators kReductionOperators = {
    {"CumProd", import_cumulative<Binary::Function::kMultiply, 1>},
    {"CumSum", import_cumulative<Binary::Function::kAdd, 0>},
    {"Hardmax", import_softmax_like<hardmax_along>},
    {"LogSoftmax", import_softmax_like<log_softmax_along>},
    {"ReduceL1", import_reduction<reduce_l1>},
    {"ReduceL2", import_reduction<reduce_l2>},
    {"ReduceLogSum", import_reduction<reduce_log_sum>},
    {"ReduceLogSumExp", import_reduction<reduce_log_sum_exp>},
    {"ReduceMax", import_reduction<kMaxOf>},
    {"ReduceMean", import_reduction<plain_reduction<Reduce::Function::kMean>>},
    {"ReduceMin", import_reduction<kMinOf>},
    {"ReduceProd", import_reduction<plain_reduction<Reduce::Function::kProduct>>},
    {"ReduceSum", import_reduction<kSumOf>},
    {"ReduceSumSquare", import_reduction<reduce_squares>},
    {"Softmax", import_softmax_like<softmax_along>},
};

}  // namespace hexport::onnx
