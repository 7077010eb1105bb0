#include "compiler/ir/build.h"
#include "compiler/ir/pattern.h"
#include "compiler/passes/operands.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/layout.h"

namespace hexport::htp {
namespace {

/// The constant that `product` multiplies something by, if it has one value or one for each channel.
Value slope_of(Value product) {
  const Value slope = is(product, Binary::Function::kMultiply) ? product.input(1) : Value();
  return slope && is_plain_constant(slope) && (slope.rank() == 0 || slope.shape().rows() == 1) ? slope : Value();
}

}  // namespace

Value fuse_prelu(Value root) {
  if (!root.is<Binary>() || root.type().dtype != DType::kF32 || root.rank() == 0 || root.node().on_host) return {};
  const Value first = root.input(0), scaled = root.input(1), slope = slope_of(scaled);
  if (!slope) return {};
  const Value x = is(first, Unary::Function::kRelu) && is(root, Binary::Function::kAdd) ? first.input(0) : first;
  const Value negative = scaled.input(0);
  const bool is_leaky = is(root, Binary::Function::kMax) && negative == x && scalar_of(slope).value_or(2) <= 1;
  const bool is_sum = x != first && is(negative, Binary::Function::kMin) && negative.input(0) == x &&
                      is_filled_with(negative.input(1), 0);
  if (!(is_leaky || is_sum) || x.type() != root.type()) return {};
  return add_op(PRelu{}, {x, compute(Broadcast{{x.shape()[-1]}}, {compute(Reshape{{-1}}, {slope})})});
}

}  // namespace hexport::htp
