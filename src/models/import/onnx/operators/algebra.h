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
Value remainder_by(Value x, int64_t divisor);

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

Value flattened(Value x);

/// With an axis of that extent, for which zeros are added or the last entries dropped.
Value cut_or_padded(Value x, int axis, int64_t extent);

/// With one axis moved to the end; and the reverse.
Value with_axis_last(Value x, int axis);
Value with_last_axis_at(Value x, int axis);

/// The axes that a list names; by default the first `count`.
Dims axes_or_first(const Integers& axes, size_t count, Value x);

/// What a Pad node pads with.
float padding_value(const Operation& op);

/// As in Python: negative bounds count from the end, and both are clamped.
Value slice_range(Value x, int axis, int64_t start, int64_t end, int64_t step);

/// The entry of an axis, which it drops; and the reverse, for all entries.
Value entry(Value x, int axis, int64_t index);
Value stack(const Values& entries, int axis);

/// An i32 constant whose elements come from their index.
Value tabulate(Graph& graph, const Shape& shape, FunctionRef<int64_t(const Dims&)> element);

/// 0, 1, 2... along one axis of a tensor of this rank, as i32.
Value positions(Graph& graph, int64_t count, int axis, int rank);

/// An index that is out of range picks zeros.
Value gather(Value table, int axis, Value indices);

/// Where along the last axis the extreme is first or last reached, as i32. That axis is kept.
Value position_of_extreme(Value rows, bool largest, bool last = false);

/// The extents that an input lists, of which some may be lengths. Fails if nothing bounds one.
Extents extents_given(const Operation& op, size_t index);

/// Whether they are what a TopK or the like chose, and so negative only in padding.
bool are_chosen(Value indices);

/// Indices as i64 that count from the start of one axis of a table.
Value from_start(const Operation& op, Value indices, Value table, int axis);

/// For GatherND and ScatterND: the first input as a table, and the rows of it that the tuples of the second name.
struct Rows {
  Value table;
  Value offsets;
  Extents extents;  ///< Of the offsets, and then of a row.
};
Rows rows_of(const Operation& op);

/// [batch, tokens, heads * depth] to [batch, heads, tokens, depth]; and back.
Value split_heads(Value x, int64_t heads);
Value merge_heads(Value x);

/// [n, channels, height, width] to [n, height, width, channels], with a height of 1 for [n, channels, width]; and back.
Value to_channel_last(Value x);
Value to_channel_first(Value x, int rank);

}  // namespace hexport::onnx
