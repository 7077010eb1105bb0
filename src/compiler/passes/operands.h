#pragma once

// What several rewrites ask about the values that an op reads.

#include <optional>

#include "compiler/ir/graph.h"

namespace hexport {

/// Whether it is a constant without an encoding, which a rewrite may compute with.
bool is_plain_constant(Value value);
bool is_absent_or_plain(Value value);

/// Whether it is a plain constant whose elements all equal `number`.
bool is_filled_with(Value value, float number);

/// Adds the op or, if it reads only plain constants, its result. So the next rule in the same sweep sees a constant.
Value compute(const Op& op, const std::vector<Value>& inputs);

/// Whether each element of its result depends only on the same element of its inputs, once they are broadcast.
bool is_elementwise(const Op& op);

/// What a Reshape reads; any other value is itself.
Value before_reshape(Value value);

/// The shape with ones in front, up to `rank`, as broadcasting sees it.
Shape with_rank(const Shape& shape, int rank);

struct Scaled {
  Value value;
  float factor;
};

/// The two sides of a multiplication or a division by a positive scalar that leaves the shape alone.
std::optional<Scaled> as_scaled(Value value);

}  // namespace hexport
