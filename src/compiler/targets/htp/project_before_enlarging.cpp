#include "compiler/ir/build.h"
#include "compiler/ir/layer.h"
#include "compiler/passes/operands.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/layout.h"
#include "core/ops/resize.h"

namespace hexport::htp {
namespace {

bool is_enlarged(Value x) { return x.is<Resize>() && x.uses() == 1 && x.type().count() > x.input(0).type().count(); }

/// Two layers with nothing between them become one, where that is less work.
Value project(Value x, Value weights, Value bias) {
  const Value inner = before_reshape(x);
  if (!is_pointwise(inner) || inner.uses() != 1 || x.uses() != 1 || inner.shape()[-1] != x.shape()[-1])
    return linear(x, weights, bias);
  const int64_t in = inner.input(0).shape()[-1], between = x.shape()[-1], out = weights.shape()[0];
  if (in * out > (in + out) * between) return linear(x, weights, bias);
  const Value first = transpose(reshape(inner.input(1), {between, in}), {1, 0});
  return linear(reshape(inner.input(0), x.shape().with(-1, in)), linear(weights, first),
                inner.input(2) ? linear(inner.input(2), weights, bias) : bias);
}

Value project_small(Value x, Value weights, Value bias) {
  return is_enlarged(x) ? add_op(x.op(), {project(x.input(0), weights, bias)}) : project(x, weights, bias);
}

}  // namespace

// A resize mixes pixels, in shares that add up to 1, and such a layer mixes channels, so they commute.
Value project_before_enlarging(Value root) {
  if (!is_pointwise(root)) return {};
  const Value x = root.input(0);
  const std::vector<Value> parts =
      x.op() == Op(Concat{3}) && x.rank() == 4 && x.uses() == 1 ? x.inputs() : std::vector{x};
  if (std::ranges::none_of(parts, is_enlarged)) return {};
  const Value weights = reshape(root.input(1), {root.shape()[-1], x.shape()[-1]});
  Value sum;
  for (int64_t start = 0; const Value part : parts) {
    const Value term = project_small(part, slice(weights, 1, start, part.shape()[-1]), sum ? Value() : root.input(2));
    sum = sum ? sum + term : term;
    start += part.shape()[-1];
  }
  return sum;
}

}  // namespace hexport::htp
