#include <cmath>

#include "compiler/ir/build.h"
#include "compiler/ir/pattern.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rules.h"
#include "core/ops/attention.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"

namespace hexport {
namespace {

constexpr int kScoresRank = 4;  // [batch, heads, queries, keys]
constexpr Dims kSwapHeadsAndTokens{0, 2, 1, 3};
constexpr int kMaxSteps = 6;  // From the scores to the Softmax: two scales, two masks, and a Reshape on either side.

/// A score that is replaced by this or less gets no weight. It is what BERT masks with, and the mildest in use.
constexpr float kMildestFill = -1e4f;

/// Adding this leaves nothing of a score, even in double, so a query that sees no key weighs all alike, as it did.
constexpr float kSwampingMask = -1e30f;

/// An Add or a Select on the way from q k^T to the Softmax.
struct Masking {
  Value op;
  size_t scores;  ///< Which of its inputs they are.
  float scale;    ///< What its result is multiplied by afterwards.
};

struct Scores {
  Value product;
  float scale;
  std::vector<Masking> maskings;
};

/// As [batch, heads, queries, keys]. Windowed attention splits the batch into images and their windows.
Shape as_scores(const Shape& shape) {
  const Shape padded = with_rank(shape, std::max(shape.rank(), kScoresRank));
  const int heads = padded.rank() - 3;
  return Shape{padded.count_before(heads)} + padded.part(heads, padded.rank());
}

bool hold_the_same_scores(Value a, Value b) { return as_scores(a.shape()) == as_scores(b.shape()); }

/// The inputs through which a masking op may read the scores.
std::vector<size_t> masked_inputs(Value op) {
  const auto hides = [&](size_t input) { return scalar_of(op.input(input)).value_or(0) <= kMildestFill; };
  if (is(op, Binary::Function::kAdd)) return {0, 1};
  if (op.is<Select>() && hides(1)) return {2};
  if (op.is<Select>() && hides(2)) return {1};
  return {};
}

/// Walks back from a Softmax's input to q k^T, through at most `steps` ops that nothing else reads.
std::optional<Scores> trace_scores(Value value, float scale, int steps) {
  if (value.uses() != 1 || steps < 0 || !std::isnormal(scale)) return std::nullopt;
  if (value.is<MatMul>()) return Scores{value, scale, {}};
  if (const auto scaled = as_scaled(value)) return trace_scores(scaled->value, scale * scaled->factor, steps - 1);
  if (value.is<Reshape>() && hold_the_same_scores(value, value.input(0))) {
    return trace_scores(value.input(0), scale, steps - 1);
  }
  for (const size_t input : masked_inputs(value)) {
    if (!hold_the_same_scores(value, value.input(input))) continue;
    if (std::optional<Scores> scores = trace_scores(value.input(input), scale, steps - 1)) {
      scores->maskings.push_back({value, input, scale});
      return scores;
    }
  }
  return std::nullopt;
}

/// The Softmax that gives these weights. PyTorch follows it with a guard that turns NaN into zero, for queries that see
/// no key. Attention does that by itself.
Value softmax_behind(Value weights) {
  static const Pattern p, is_number = Pattern::exactly(Binary{Binary::Function::kEqual}, {p, p}), no;
  static const Pattern is_nan = Pattern::exactly(Binary{Binary::Function::kEqual}, {is_number, no});
  static const Pattern guarded = Pattern::any<Select>({is_nan, 0.0, p});
  if (weights.uses() != 1) return {};
  if (weights.is<Softmax>()) return weights;
  const Match found = match(guarded, weights);
  return found && is_filled_with(found[no], 0) && found[p].is<Softmax>() && found[p].uses() == 3 ? found[p] : Value();
}

Value additive_mask(const Masking& masking) {
  const Value op = masking.op;
  if (!op.is<Select>()) {
    const Value mask = op.input(1 - masking.scores);
    return masking.scale == 1 ? mask : mask * scalar(op, masking.scale);
  }
  std::vector<Value> inputs = op.inputs();
  Value& fill = inputs[3 - masking.scores];
  fill = scalar(op, std::min(*scalar_of(fill), kSwampingMask));
  inputs[masking.scores] = scalar(op, 0);
  return add_op(Select{}, inputs);
}

/// A mask of these scores, for them as `as_scores` has them.
Value with_one_batch_axis(Value mask, const Shape& scores) {
  if (scores.rank() <= kScoresRank) return mask;
  const int heads = scores.rank() - 3;
  const Shape own = with_rank(mask.shape(), scores.rank());
  const Shape shape = own.count_before(heads) == 1 ? own : scores.part(0, heads) + own.part(heads, own.rank());
  return reshape(shape == own ? mask : add_op(Broadcast{shape}, {mask}), as_scores(shape));
}

/// [batch, heads, tokens, depth] to [batch, tokens, heads * depth].
Value join_heads(Value x, const Dims& order = kSwapHeadsAndTokens) {
  const Value turned = transpose(reshape(x, with_rank(x.shape(), kScoresRank)), order);
  const Shape shape = turned.shape();
  return reshape(turned, {shape[0], shape[1], shape[2] * shape[3]});
}

/// Whether all have the same batch, and the keys and values have the queries' heads or share a single one.
bool fit_attention(Value queries, Value keys, Value values) {
  const Shape q = with_rank(queries.shape(), kScoresRank), k = with_rank(keys.shape(), kScoresRank);
  return k.part(0, 2) == with_rank(values.shape(), kScoresRank).part(0, 2) && k[0] == q[0] &&
         (k[1] == q[1] || k[1] == 1) && q.count() > 0 && k.count() > 0 && values.type().count() > 0;
}

/// Convolutional networks keep channels first, and so multiply the values by the transpose of the weights.
Value put_weights_first(Value product) {
  const Value values = product.input(0), second = product.input(1);
  if (values.rank() != second.rank() || values.rank() < 2 || second.uses() != 1) return {};
  const Dims swap = Dims::iota(values.rank()).with(-1, values.rank() - 2).with(-2, values.rank() - 1);
  const Value weights = product.op() != MatMul{}             ? second
                        : second.op() == Op(Transpose{swap}) ? second.input(0)
                                                             : Value();
  if (!weights.is<Softmax>() || !trace_scores(weights.input(0), 1, kMaxSteps)) return {};
  return transpose(add_op(MatMul{}, {weights, transpose(values, swap)}), swap);
}

}  // namespace

Value fuse_attention(Value root) {
  if (!root.is<MatMul>() || root.rank() > kScoresRank) return {};
  if (const Value turned = put_weights_first(root)) return turned;
  const Value softmax = root.op() == MatMul{} ? softmax_behind(root.input(0)) : Value(), values = root.input(1);
  if (!softmax) return {};
  const std::optional<Scores> scores = trace_scores(softmax.input(0), softmax.as<Softmax>()->scale, kMaxSteps);
  if (!scores) return {};
  const Value queries = scores->product.input(0), keys = scores->product.input(1);
  if (!fit_attention(queries, keys, values)) return {};

  Value mask;
  for (const Masking& masking : scores->maskings) {
    const Value term = with_one_batch_axis(additive_mask(masking), masking.op.shape());
    mask = mask ? mask + term : term;
  }
  const Dims key_order = scores->product.as<MatMul>()->transposed ? kSwapHeadsAndTokens : Dims{0, 3, 1, 2};
  const Shape out = with_rank(root.shape(), kScoresRank);
  const Value mixed = add_op(Attention{out[1], scores->scale},
                             {join_heads(queries), join_heads(keys, key_order), join_heads(values), mask});
  return reshape(transpose(reshape(mixed, {out[0], out[2], out[1], out[3]}), kSwapHeadsAndTokens), root.shape());
}

}  // namespace hexport
