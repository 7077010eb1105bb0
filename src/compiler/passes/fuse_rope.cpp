#include "compiler/ir/build.h"
#include "compiler/ir/pattern.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rules.h"
#include "core/ops/attention.h"
#include "core/ops/layout.h"

namespace hexport {
namespace {

/// Whether these are the first and the second half of the last axis of what they slice, and `joined` joins that axis.
bool are_halves(Value first, Value second, Value joined) {
  const Value x = first.input(0);
  const int64_t axis = x.rank() - 1, half = x.shape()[-1] / 2;
  return x.shape() == joined.shape() && joined.op() == Concat{axis} && first.op() == Slice{axis, 0, half} &&
         second.op() == Slice{axis, half, half};
}

/// The axis of the tokens, if a table that broadcasts to x varies along that and the last, and no other.
std::optional<int> token_axis(const Shape& x, const Shape& table) {
  if (x.rank() < 2) return std::nullopt;
  const Shape aligned = with_rank(table, x.rank());
  for (int axis = std::min(1, x.rank() - 2); axis < x.rank() - 1; ++axis) {
    if (aligned == Shape::filled(x.rank(), 1).with(axis, x[axis]).with(-1, x[-1])) return axis;
  }
  return std::nullopt;
}

/// Rope, on an x whose axes after that of the tokens are heads and their channels.
Value turn_heads(Value x, int axis, Value cos, Value sin) {
  const Shape tokens = x.shape().part(0, axis + 1) + Shape{x.shape().count_after(axis)};
  return reshape(add_op(Rope{}, {reshape(x, tokens), cos, sin}), x.shape());
}

Value fuse_rotation(Value root) {
  static const Pattern x, cos, sin, first = Pattern::any<Slice>({x}), second = Pattern::any<Slice>({x});
  static const Pattern rotated = Pattern::any<Concat>({second * -1, first}), formula = x * cos + rotated * sin;
  const Match found = match(formula, root);
  if (!found || found[x].type() != root.type() || root.type().count() == 0) return {};
  if (!are_halves(found[first], found[second], found[rotated]) || found[cos].shape() != found[sin].shape()) return {};
  const std::optional<int> axis = token_axis(root.shape(), found[cos].shape());
  if (!axis) return {};
  const Reshape table{{root.shape()[*axis], root.shape()[-1]}};
  return turn_heads(found[x], *axis, compute(table, {found[cos]}), compute(table, {found[sin]}));
}

/// A vision model may split off its class token and registers, turns the patches, and joins them again.
Value extend_over_prefix(Value root) {
  if (root.node().inputs.size() != 2) return {};
  const int64_t axis = root.as<Concat>()->axis;
  const Value prefix = root.input(0), rope = before_reshape(root.input(1));
  if (!prefix.is<Slice>() || !rope.is<Rope>()) return {};
  const Value x = prefix.input(0), patches = before_reshape(rope.input(0));
  const int64_t skipped = prefix.shape()[axis], turned = root.shape()[axis] - skipped;
  if (x.shape() != root.shape() || prefix.op() != Slice{axis, 0, skipped}) return {};
  if (patches.op() != Slice{axis, skipped, turned} || patches.input(0) != x) return {};
  if (rope.rank() != axis + 2 || rope.shape().part(0, axis + 1) != patches.shape().part(0, axis + 1)) return {};

  const auto extended = [&](Value table, float still) {
    const Value rows = root.graph().add_constant(Tensor::filled({skipped, table.shape()[1]}, still));
    return compute(Concat{0}, {rows, table});
  };
  return turn_heads(x, static_cast<int>(axis), extended(rope.input(1), 1), extended(rope.input(2), 0));
}

}  // namespace

Value fuse_rope(Value root) {
  if (is(root, Binary::Function::kAdd)) return fuse_rotation(root);
  return root.is<Concat>() ? extend_over_prefix(root) : Value();
}

}  // namespace hexport
