#include "compiler/ir/build.h"

#include "core/ops/layout.h"
#include "core/ops/product.h"

namespace hexport {

Value add_op(Op op, const std::vector<Value>& inputs) { return inputs.front().graph().add(std::move(op), inputs); }

Value unary(Unary::Function function, Value x) { return add_op(Unary{function}, {x}); }

Value binary(Binary::Function function, Value a, Value b) { return add_op(Binary{function}, {a, b}); }

Value scalar(Value beside, float value) { return beside.graph().add_constant(Tensor::scalar(value)); }

Value reshape(Value x, const Shape& shape) { return shape == x.shape() ? x : add_op(Reshape{shape}, {x}); }

Value transpose(Value x, const Dims& order) {
  return order == Dims::iota(x.rank()) ? x : add_op(Transpose{order}, {x});
}

Value slice(Value x, int64_t axis, int64_t start, int64_t count) {
  if (axis < 0) axis += x.rank();
  if (is_axis_of(axis, x.type()) && start == 0 && count == x.shape()[axis]) return x;
  return add_op(Slice{axis, start, count}, {x});
}

Value concat(const std::vector<Value>& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : add_op(Concat{axis < 0 ? axis + parts[0].rank() : axis}, parts);
}

Value linear(Value x, Value weights, Value bias) { return add_op(Linear{}, {x, weights, bias}); }

bool is(Value x, Unary::Function function) { return x.is<Unary>() && x.as<Unary>()->function == function; }

bool is(Value x, Binary::Function function) { return x.is<Binary>() && x.as<Binary>()->function == function; }

}  // namespace hexport
