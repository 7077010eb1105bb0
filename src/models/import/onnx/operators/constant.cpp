#include <cmath>

#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

template <class T>
Value add_list(Graph& graph, const std::vector<T>& values, bool is_list = true) {
  return graph.add_constant(Tensor::of(is_list ? Shape{std::ssize(values)} : Shape(), values));
}

Value import_constant(Operation& op) {
  if (op.attributes.size() != 1) fail("it needs exactly one value");
  const auto& [name, value] = *op.attributes.begin();
  if (value->tensor) return op.constants.load(*value->tensor);
  if (name.starts_with("value_float")) return add_list(op.graph, value->floats, value->is_list);
  if (name.starts_with("value_int")) return add_list(op.graph, value->integers, value->is_list);
  fail("hexport has no constants of the kind '{}'\n  export the model with dense tensors of numbers", name);
}

Value import_constant_of_shape(Operation& op) {
  const bool given = op.has("value") && op.attribute("value").tensor;
  const Value value =
      given ? op.constants.load(*op.attribute("value").tensor) : op.graph.add_constant(Tensor::scalar(0));
  if (op.is_known(0)) return broadcast_to(reshape(value, {}), to_dims(op.known_integers(0)));
  const Extents extents = extents_given(op, 0);
  return op.lengths.with(broadcast_to(reshape(value, {}), capacity_of(extents)), extents);
}

Value import_shape(Operation& op) {
  const int rank = op.input(0).rank();
  const auto bound = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = bound(op.integer("start", 0)), end = std::max(start, bound(op.integer("end", kMaxRank)));
  return slice(op.lengths.shape_of(op.input(0)), 0, start, end - start);
}

Value import_size(Operation& op) {
  return reshape(reduce(Reduce::Function::kProduct, op.lengths.shape_of(op.input(0)), {0}), {});
}

Value import_range(Operation& op) {
  const auto known_number = [&](size_t index) {
    if (op.known(index).count() != 1) fail("its start, limit and step must be one number each");
    return op.known(index).to(DType::kF64).values<double>()[0];
  };
  const double count = std::ceil((known_number(1) - known_number(0)) / known_number(2));
  if (std::isnan(count) || count > kMaxExtent) fail("it would count past the limit of 2^26 elements");
  const Value steps = positions(op.graph, static_cast<int64_t>(std::max(count, 0.0)), 0, 1);
  const DType dtype = op.input(0).type().dtype, wide = is_float(dtype) ? dtype : DType::kI64;
  return cast(cast(steps, wide) * cast(op.input(2), wide) + cast(op.input(0), wide), dtype);
}

/// For each entry of the matrices in x, how far above the diagonal it lies.
Value diagonals_of(Value x) {
  return cast(tabulate(x.graph(), x.shape().part(x.rank() - 2, x.rank()), [](const Dims& at) { return at[1] - at[0]; }),
              DType::kI64);
}

Value import_eye_like(Operation& op) {
  const Value x = op.input(0, 2, 2), diagonals = diagonals_of(x);
  return cast(equal(diagonals, number(diagonals, op.integer("k", 0))),
              op.has("dtype") ? require_dtype(op.integer("dtype")) : x.type().dtype);
}

Value import_trilu(Operation& op) {
  const Value x = op.input(0, 2), diagonals = diagonals_of(x);
  const Value k = op.optional(1) ? op.input(1) : number(diagonals, 0);
  return select(op.flag("upper", true) ? less_or_equal(k, diagonals) : less_or_equal(diagonals, k), x, number(x, 0));
}

Value import_one_hot(Operation& op) {
  const Value indices = cast(op.input(0), DType::kI64), values = op.input(2, 1, 1);
  const int axis = axis_within(op.integer("axis", -1), indices.rank() + 1);
  const int64_t depth = op.known_integer(1);
  const Value column = reshape(indices, inserted(indices.shape(), axis, 1));
  const Value classes = cast(positions(op.graph, depth, axis, column.rank()), DType::kI64);
  return select(maximum(equal(column, classes), equal(column + depth, classes)), entry(values, 0, 1),
                entry(values, 0, 0));
}

}  // namespace

const Operators kConstantOperators = {
    {"Constant", import_constant}, {"ConstantOfShape", import_constant_of_shape},
    {"EyeLike", import_eye_like},  {"OneHot", import_one_hot},
    {"Range", import_range},       {"Shape", import_shape},
    {"Size", import_size},         {"Trilu", import_trilu},
};

}  // namespace hexport::onnx
