#include <cmath>

#include "compiler/ir/build.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rules.h"
#include "core/ops/attention.h"
#include "core/ops/layout.h"

namespace hexport {
namespace {

/// Keys or values [batch, tokens, heads * depth], as the copies of fewer heads.
struct RepeatedHeads {
  Value source;  ///< [batch, tokens, shared, 1, depth], or with the tokens after the 1.
  bool heads_first;
  int64_t shared;

  Value once(const Shape& repeated) const {
    const int64_t batch = repeated[0], tokens = repeated[1];
    const Value x = heads_first ? transpose(reshape(source, {batch, shared, tokens, -1}), {0, 2, 1, 3}) : source;
    return reshape(x, {batch, tokens, x.type().count() / (batch * tokens)});
  }
};

std::optional<RepeatedHeads> as_repeated_heads(Value x, int64_t heads) {
  const int64_t batch = x.shape()[0], tokens = x.shape()[1], depth = x.shape()[2] / heads;
  Value copies = before_reshape(x);
  const bool heads_first =
      copies.op() == Transpose{{0, 2, 1, 3}} && copies.shape() == Shape{batch, tokens, heads, depth};
  if (heads_first) copies = before_reshape(copies.input(0));
  if (!copies.is<Broadcast>() || copies.rank() != 5 || copies.type().count() == 0) return std::nullopt;

  const int axis = heads_first ? 2 : 3;
  const int64_t shared = copies.shape()[axis - 1];
  const Shape once = heads_first ? Shape{batch, shared, 1, tokens, depth} : Shape{batch, tokens, shared, 1, depth};
  if (copies.input(0).shape() != once || copies.shape() != once.with(axis, heads / shared)) return std::nullopt;
  return RepeatedHeads{copies.input(0), heads_first, shared};
}

bool share_heads(const Attention& op, std::vector<Value>& inputs) {
  if (inputs[1].shape()[2] != inputs[0].shape()[2]) return false;
  const auto keys = as_repeated_heads(inputs[1], op.heads), values = as_repeated_heads(inputs[2], op.heads);
  if (!keys || !values || keys->shared != values->shared) return false;
  inputs[1] = keys->once(inputs[1].shape());
  inputs[2] = values->once(inputs[2].shape());
  return true;
}

bool take_scale(Attention& op, Value& x) {
  const std::optional<Scaled> scaled = as_scaled(before_reshape(x));
  if (!scaled || !std::isnormal(op.scale * scaled->factor)) return false;
  op.scale *= scaled->factor;
  x = reshape(scaled->value, x.shape());
  return true;
}

bool take_broadcast(Value& mask) {
  if (!mask.is<Broadcast>()) return false;
  mask = mask.input(0);
  return true;
}

}  // namespace

Value fold_into_attention(Value root) {
  std::optional<Attention> op = root.as<Attention>();
  if (!op) return {};
  std::vector<Value> inputs = root.inputs();
  const bool changed = take_scale(*op, inputs[0]) || take_scale(*op, inputs[1]) || share_heads(*op, inputs) ||
                       (inputs.size() > 3 && take_broadcast(inputs[3]));
  return changed ? add_op(*op, inputs) : Value();
}

}  // namespace hexport
