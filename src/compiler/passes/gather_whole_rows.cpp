#include "compiler/ir/build.h"
#include "compiler/passes/rules.h"
#include "core/ops/by_index.h"
#include "core/ops/cast.h"
#include "core/ops/gather.h"
#include "core/ops/layout.h"

namespace hexport {
namespace {

/// The indices that these only repeat along the axes after `axis`; none if they do more.
Value before_repeating(Value indices, int64_t axis) {
  if (indices.shape().count_after(axis) == 1) return indices;
  const Value source = indices.input(0);
  const auto concat = indices.as<Concat>();
  const bool tiles =
      concat && concat->axis > axis && std::ranges::count(indices.inputs(), source) == std::ssize(indices.inputs());
  const bool spreads = (indices.is<Broadcast>() || indices.is<Cast>()) && source.rank() == indices.rank() &&
                       source.shape().part(0, axis + 1) == indices.shape().part(0, axis + 1);
  if (tiles || spreads) return before_repeating(source, axis);

  // A longer tile is [lines, 1, 1] broadcast to [lines, copies, 1], and reshaped.
  const int64_t lines = indices.shape().count_before(axis + 1);
  const bool is_long_tile = indices.is<Reshape>() && source.is<Broadcast>() && source.rank() == 3 &&
                            source.shape()[0] == lines && source.input(0).shape() == Shape{lines, 1, 1};
  return is_long_tile ? source.input(0) : Value();
}

}  // namespace

Value gather_whole_rows(Value root) {
  const auto op = root.as<GatherElements>();
  if (!op || root.shape().count_before(op->axis) != 1) return {};
  const Value indices = before_repeating(root.input(1), op->axis);
  return indices ? add_op(Gather{op->axis}, {root.input(0), reshape(indices, {root.shape()[op->axis]})}) : Value();
}

}  // namespace hexport
