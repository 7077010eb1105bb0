#pragma once

// More of compiler/ir/build.h's shorthand, for spelling ONNX's operators in primitives. Axes here are never negative.

#include <limits>

#include "compiler/ir/build.h"
#include "core/base/function_ref.h"
#include "core/ops/reduce.h"
#include "models/import/onnx/operators/operators.h"
#include "support/common/failure.h"

namespace hexport::onnx {

using enum Unary::Function;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// A scalar of the type of `like`.
Value number(Value like, double value);

// These add nothing where they would change nothing.
Value operator+(Value x, double addend);
Value operator*(Value x, double factor);
Value cast(Value x, DType dtype);
Value broadcast_to(Value x, const Shape& shape);
Value pad(Value x, const Dims& before, const Dims& after, float value = 0);
Value swap_axes(Value x, int a, int b);

Value minimum(Value a, Value b);
Value maximum(Value a, Value b);
Value equal(Value a, Value b);
Value less(Value a, Value b);
Value less_or_equal(Value a, Value b);
Value logical_not(Value x);
Value select(Value condition, Value a, Value b);
Value clip(Value x, float low, float high);
Value power(Value x, double exponent);
Value absolute(Value x);

/// x * gain + bias, of which either may be none.
Value affine(Value x, Value gain, Value bias);

/// Keeps the axes, with extent 1.
Value reduce(Reduce::Function function, Value x, const Dims& axes);

/// The axes from `first` to the last.
Dims axes_from(int first, Value x);

/// Fail above kMaxRank.
Shape inserted(const Shape& shape, int axis, int64_t extent);
Shape joined(const Shape& a, const Shape& b);

Shape without(const Shape& shape, int axis);

/// A vector as a tensor of this rank that lies along one axis.
Value along(Value vector, int axis, int rank);

/// The entry of an axis, which it drops; and the reverse, for all entries.
Value entry(Value x, int axis, int64_t index);
Value stack(const Values& entries, int axis);

/// An i32 constant whose elements come from their index.
Value tabulate(Graph& graph, const Shape& shape, FunctionRef<int64_t(const Dims&)> element);

/// 0, 1, 2... along one axis of a tensor of this rank, as i32.
Value positions(Graph& graph, int64_t count, int axis, int rank);

/// An index that is out of range picks zeros.
Value gather(Value table, int axis, Value indices);

/// [n, channels, height, width] to [n, height, width, channels], with a height of 1 for [n, channels, width]; and back.
Value to_channel_last(Value x);
Value to_channel_first(Value x, int rank);

}  // namespace hexport::onnx
