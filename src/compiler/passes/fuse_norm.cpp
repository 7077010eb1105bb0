#include "compiler/ir/build.h"
#include "compiler/ir/pattern.h"
#include "compiler/passes/axis_order.h"
#include "compiler/passes/rules.h"
#include "core/ops/normalize.h"
#include "core/ops/reduce.h"

namespace hexport {
namespace {

/// What `value` is, before its own mean is taken from it; or none.
Value before_centering(Value value, const Op& mean) {
  const Pattern x;
  return match(x - Pattern::exactly(mean, {x}), value)[x];
}

/// Applies the Norm to the axes of the mean, which for that are joined and put last.
Value normalize_axes(Value x, const Norm& norm, const Reduce& mean) {
  const Shape shape = x.shape();
  const Shape joined = shape.part(0, mean.first) + Shape{shape.part(mean.first, mean.last + 1).count()} +
                       shape.part(mean.last + 1, shape.rank());
  const Dims axes = Dims::iota(joined.rank());
  const Dims order = axes.part(0, mean.first) + axes.part(mean.first + 1, axes.rank()) + Dims{mean.first};
  return reshape(transpose(add_op(norm, {transpose(reshape(x, joined), order)}), inverse(order)), shape);
}

}  // namespace

// A LayerNorm is the RMSNorm of x less its mean.
Value fuse_norm(Value root) {
  if (!is(root, Binary::Function::kMultiply) && !is(root, Binary::Function::kDivide)) return {};
  static const Pattern x, epsilon, mean_square = Pattern::any<Reduce>({power(x, 2)});
  static const Pattern formula = x * power(mean_square + epsilon, -0.5);
  const Match found = match(formula, root);
  if (!found || found[x].type() != root.type() || !scalar_of(found[epsilon])) return {};
  const Reduce mean = *found[mean_square].as<Reduce>();
  if (mean.function != Reduce::Function::kMean || found[mean_square].rank() != root.rank()) return {};

  const Value uncentered = before_centering(found[x], mean);
  const Norm norm{*scalar_of(found[epsilon]), static_cast<bool>(uncentered)};
  return normalize_axes(uncentered ? uncentered : found[x], norm, mean);
}

}  // namespace hexport
