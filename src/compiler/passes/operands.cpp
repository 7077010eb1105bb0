#include "compiler/passes/operands.h"

#include <cmath>

#include "compiler/ir/build.h"
#include "compiler/ir/interpreter.h"
#include "compiler/ir/pattern.h"
#include "core/ops/cast.h"
#include "core/ops/layout.h"

namespace hexport {

bool is_plain_constant(Value value) { return value.is_constant() && !value.node().encoding; }

bool is_absent_or_plain(Value value) { return !value || is_plain_constant(value); }

bool is_filled_with(Value value, float number) {
  if (!is_plain_constant(value)) return false;
  const Tensor elements = value.tensor().to(DType::kF32);
  return std::ranges::all_of(elements.values(), [=](float element) { return element == number; });
}

Value compute(const Op& op, const std::vector<Value>& inputs) {
  return std::ranges::all_of(inputs, is_absent_or_plain) ? precompute(op, inputs) : add_op(op, inputs);
}

bool is_elementwise(const Op& op) {
  return op.is<Unary>() || op.is<Binary>() || op.is<Clip>() || op.is<Select>() || op.is<Cast>() || op.is<Quantize>() ||
         op.is<Dequantize>();
}

Value before_reshape(Value value) { return value.is<Reshape>() ? value.input(0) : value; }

Shape with_rank(const Shape& shape, int rank) { return Shape::filled(rank - shape.rank(), 1) + shape; }

std::optional<Scaled> as_scaled(Value value) {
  const bool divides = is(value, Binary::Function::kDivide);
  if (!divides && !is(value, Binary::Function::kMultiply)) return std::nullopt;
  const int side = !divides && scalar_of(value.input(0)) ? 0 : 1;
  const std::optional<float> number = scalar_of(value.input(side));
  const Value other = value.input(1 - side);
  if (!number || !std::isnormal(*number) || *number < 0 || other.shape() != value.shape()) return std::nullopt;
  return Scaled{other, divides ? 1 / *number : *number};
}

}  // namespace hexport
