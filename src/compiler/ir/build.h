#pragma once

// Shorthand for adding ops, so that a model or a rewrite reads as arithmetic. A negative axis counts from the end.

#include "compiler/ir/graph.h"
#include "core/ops/elementwise.h"

namespace hexport {

Value add_op(Op op, const std::vector<Value>& inputs);
Value unary(Unary::Function function, Value x);
Value binary(Binary::Function function, Value a, Value b);

inline Value operator+(Value a, Value b) { return binary(Binary::Function::kAdd, a, b); }
inline Value operator-(Value a, Value b) { return binary(Binary::Function::kSubtract, a, b); }
inline Value operator*(Value a, Value b) { return binary(Binary::Function::kMultiply, a, b); }
inline Value operator/(Value a, Value b) { return binary(Binary::Function::kDivide, a, b); }

/// An f32 constant in the graph of `beside`.
Value scalar(Value beside, float value);

// These add nothing where they would change nothing.
Value reshape(Value x, const Shape& shape);
Value transpose(Value x, const Dims& order);
Value slice(Value x, int64_t axis, int64_t start, int64_t count);
Value concat(const std::vector<Value>& parts, int64_t axis);

Value linear(Value x, Value weights, Value bias = {});

inline Value as_port(PortRole role, Value x) { return x.node().port = role, x; }

/// Whether `x` applies this function.
bool is(Value x, Unary::Function function);
bool is(Value x, Binary::Function function);

}  // namespace hexport
