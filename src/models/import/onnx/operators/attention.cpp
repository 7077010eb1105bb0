#include "core/ops/attention.h"

#include <cmath>

#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "models/import/onnx/operators/algebra.h"

namespace hexport::onnx {
namespace {

/// An operand of Attention in both of its layouts. The one that goes unread is pruned.
struct Operand {
  Value tokens;
  Value heads;
};

Operand operand_of(const Operation& op, size_t index, std::string_view count, Value past = {}) {
  const Value x = op.input(index, 3, 4);
  Value heads = x.rank() == 4 ? x : split_heads(x, op.extent(count));
  if (past) heads = concat({past, heads}, 2);
  if (heads.shape().count() == 0) fail("an operand is empty");
  return {x.rank() == 3 && !past ? x : merge_heads(heads), heads};
}

Value as_addend(Value allowed) { return select(allowed, scalar(allowed, 0), scalar(allowed, -kInfinity)); }

/// What is added to the scores: the node's mask, and minus infinity for keys that are padding or out of a query's
/// sight.
Value attention_mask(const Operation& op, int64_t queries, int64_t keys) {
  Value mask;
  const auto add = [&](Value addend) { mask = mask ? mask + addend : addend; };
  if (op.optional(3)) {
    const Value given = op.input(3, 1, 4);
    const Dims none = Dims::filled(given.rank(), 0);
    add(pad(given.type().dtype == DType::kBool ? as_addend(given) : given, none,
            none.with(-1, keys - given.shape()[-1]), -kInfinity));
  }
  const Value key = positions(op.graph, keys, 1, 2);
  Value query = positions(op.graph, queries, 0, 2) + (op.optional(4) ? op.input(4).shape()[2] : 0);
  if (op.optional(6)) {
    const Value length = along(cast(op.input(6), DType::kI32), 0, 4);
    add(as_addend(less(key, length)));
    query = query + length + -queries;
  }
  const int64_t ahead = op.flag("is_causal") ? 0 : op.integer("right_window_size", -1),
                behind = op.integer("left_window_size", -1);
  if (ahead >= 0) add(as_addend(less_or_equal(key, query + std::min(ahead, keys + queries))));
  if (behind >= 0) add(as_addend(less_or_equal(query, key + std::min(behind, keys + queries))));
  return mask;
}

Value repeat_heads(Value x, int64_t heads) {
  const int64_t shared = x.shape()[1];
  return shared == heads
             ? x
             : gather(x, 1, tabulate(x.graph(), {heads}, [&](const Dims& at) { return at[0] * shared / heads; }));
}

/// In primitives, for scores that are capped or are an output.
Value attend_stepwise(Operation& op, Value q, Value k, Value v, Value mask, float scale) {
  const int64_t heads = q.shape()[1];
  const float cap = op.real("softcap", 0);
  const Value scores = add_op(MatMul{true}, {q, repeat_heads(k, heads)}) * scale;
  const Value capped = cap > 0 ? unary(kTanh, scores * (1.0 / cap)) * cap : scores;
  const Value masked = affine(capped, {}, mask);
  Value weights = add_op(Softmax{}, {masked});
  if (mask) {
    const Value sees_nothing = equal(reduce(Reduce::Function::kMax, mask, {mask.rank() - 1}), number(mask, -kInfinity));
    weights = select(sees_nothing, number(weights, 0), weights);
  }
  const Value stages[] = {scores, capped, masked, weights};
  op.set_output(3, stages[std::clamp<int64_t>(op.integer("qk_matmul_output_mode", 0), 0, 3)]);
  return add_op(MatMul{}, {weights, repeat_heads(v, heads)});
}

Value import_attention(Operation& op) {
  const Operand q = operand_of(op, 0, "q_num_heads");
  const Operand k = operand_of(op, 1, "kv_num_heads", op.optional(4)),
                v = operand_of(op, 2, "kv_num_heads", op.optional(5));
  op.set_output(1, k.heads);
  op.set_output(2, v.heads);
  const Shape shape = q.heads.shape();
  const Value mask = attention_mask(op, shape[2], k.heads.shape()[2]);
  const float scale = op.real("scale", static_cast<float>(1 / std::sqrt(shape[3])));
  const bool as_tokens = op.input(0).rank() == 3;
  if (op.wants(3) || op.real("softcap", 0) > 0 || scale <= 0) {
    const Value y = attend_stepwise(op, q.heads, k.heads, v.heads, mask, scale);
    return as_tokens ? merge_heads(y) : y;
  }
  const Value y = add_op(Attention{shape[1], scale}, {q.tokens, k.tokens, v.tokens, mask});
  return as_tokens ? y : split_heads(y, shape[1]);
}

/// Turns the first channels of each head of x [batch, heads, tokens, depth], by tables [batch, 1, tokens, pairs].
Value rotate_stepwise(Value x, Value cos, Value sin, bool interleaved) {
  const int64_t pairs = cos.shape()[3], rest = x.shape()[3] - 2 * pairs;
  const Value first = add_op(Slice{3, 0, pairs, interleaved ? 2 : 1}, {x});
  const Value second = add_op(Slice{3, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1}, {x});
  Value turned = concat({first * cos - second * sin, first * sin + second * cos}, 3);
  if (interleaved) {
    turned = reshape(swap_axes(reshape(turned, {x.shape().rows(), 2, pairs}), 1, 2), turned.shape());
  }
  return rest == 0 ? turned : concat({turned, slice(x, 3, 2 * pairs, rest)}, 3);
}

Value import_rotary_embedding(Operation& op) {
  const Operand x = operand_of(op, 0, "num_heads");
  const auto table = [&](size_t index) {
    return op.optional(3) ? gather(op.input(index, 2, 2), 0, op.input(3, 2, 2)) : op.input(index, 3, 3);
  };
  const Value cos = table(1), sin = table(2);
  const bool as_tokens = op.input(0).rank() == 3;
  if (!op.flag("interleaved") && cos.shape() == Shape{1, x.heads.shape()[2], x.heads.shape()[3] / 2}) {
    const auto doubled = [](Value half) { return entry(concat({half, half}, 2), 0, 0); };
    const Value y = add_op(Rope{}, {x.tokens, doubled(cos), doubled(sin)});
    return as_tokens ? y : split_heads(y, x.heads.shape()[1]);
  }
  const Value y = rotate_stepwise(x.heads, stack({cos}, 1), stack({sin}, 1), op.flag("interleaved"));
  return as_tokens ? merge_heads(y) : y;
}

/// ONNX Runtime's has the positions second, which may be just the first of them, and need not name its heads.
Value import_runtime_rotary_embedding(Operation& op) {
  const Value x = op.input(0, 3, 4), cos = op.input(2, 2, 2);
  const Attribute heads{.integers = {x.shape()[-1] / std::max<int64_t>(2 * cos.shape()[1], 1)}};
  if (op.integer("num_heads", 0) == 0) op.attributes["num_heads"] = &heads;
  if (op.flag("is_packed_batching") || op.real("scale", 1) != 1) fail("its batch is packed, or its angles are scaled");
  Value places = op.input(1);
  if (places.shape().count() == 1)
    places = cast(positions(op.graph, x.shape()[-2], 1, 2), DType::kI64) + reshape(places, {});
  return import_as("RotaryEmbedding", op, {x, cos, op.input(3), places});
}

/// Subgraphs may change the scores, and the weights that are made from them.
Value import_flex_attention(Operation& op) {
  const auto modified = [&](std::string_view name, Value x) {
    op.constants.fold();
    const Values results = op.has(name) ? op.expand(op.subgraph(name), {x}) : Values{x};
    if (results.size() != 1 || !results[0]) fail("its {} gives no result", name);
    return results[0];
  };
  const Value q = op.input(0, 4, 4);
  const auto shared = [&](size_t index) { return repeat_heads(op.input(index, 4, 4), q.shape()[1]); };
  const Value scores = add_op(MatMul{true}, {q, shared(1)}) * op.real("scale", 1 / std::sqrt(q.shape()[3]));
  return add_op(MatMul{}, {modified("prob_mod", add_op(Softmax{}, {modified("score_mod", scores)})), shared(2)});
}

}  // namespace

const Operators kAttentionOperators = {
    {"Attention", import_attention},
    {"RotaryEmbedding", import_rotary_embedding},
    {"ai.onnx.preview.FlexAttention", import_flex_attention},
    {"com.microsoft.RotaryEmbedding", import_runtime_rotary_embedding},
};

}  // namespace hexport::onnx
