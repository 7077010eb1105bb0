// ONNX Runtime's own operators for attention, which its optimizer for transformers and Optimum write.

#include <cmath>

#include "core/ops/attention.h"
#include "models/import/onnx/operators/algebra.h"
#include "models/import/onnx/operators/quantization.h"
#include "support/common/text.h"

namespace hexport::onnx {
namespace {

/// As [batch, tokens, heads * depth].
struct Projections {
  Value queries, keys, values;
};

/// Which keys each query sees: by a mask [batch, keys] or [batch, queries, keys], by each sequence's end, or by the
/// ends and then the starts.
Value keys_in_sight(Value given, int64_t batch, int64_t keys) {
  if (given.rank() == 2 || given.rank() == 3) {
    const int64_t rows = given.rank() == 3 ? given.shape()[1] : 1;
    return reshape(less(number(given, 0), given), {given.shape()[0], 1, rows, given.shape()[-1]});
  }
  if (given.shape() != Shape{batch} && given.shape() != Shape{2 * batch})
    fail("its mask is {}\n  export the model with a mask [batch, tokens]", to_string(given.type()));
  const Value key = positions(given.graph(), keys, 3, 4);
  const auto bound = [&](int64_t first) { return along(cast(slice(given, 0, first, batch), DType::kI32), 0, 4); };
  return given.shape()[0] == batch ? less(key, bound(0))
                                   : minimum(less(key, bound(0)), less_or_equal(bound(batch), key));
}

Value attend(const Operation& op, const Projections& x, Value padding, Value bias) {
  if (op.flag("do_rotary") || op.flag("past_present_share_buffer"))
    fail("it applies RoPE or updates a cache in place\n  compile the model's checkpoint, or an export without a cache");
  const int64_t heads = op.extent("num_heads"), queries = x.queries.shape()[1], keys = x.keys.shape()[1];
  Value mask = bias;
  const auto hide_all_but = [&](Value seen, float score) {
    mask = affine(select(seen, scalar(seen, 0), scalar(seen, score)), {}, mask);
  };
  if (padding) hide_all_but(keys_in_sight(padding, x.queries.shape()[0], keys), op.real("mask_filter_value", -10000));
  if (op.flag("unidirectional") && queries > 1)
    hide_all_but(less_or_equal(positions(op.graph, keys, 1, 2), positions(op.graph, queries, 0, 2) + (keys - queries)),
                 -kInfinity);
  const float scale = op.real("scale", 0);
  const Attention attention{heads,
                            scale != 0 ? scale : static_cast<float>(1 / std::sqrt(x.queries.shape()[2] / heads))};
  return add_op(attention, {x.queries, x.keys, x.values, mask});
}

Value after_past(Value past, Value tokens) { return past ? concat({merge_heads(past), tokens}, 1) : tokens; }

/// With its projections, and a cache [2, batch, heads, tokens, depth].
Value project_and_attend(Operation& op, Value input, Value weights, Value padding, Value past, Value bias) {
  const Value all = affine(import_as("MatMul", op, {input, weights}), {}, op.optional(2));
  const Integers widths =
      op.has("qkv_hidden_sizes") ? op.extents("qkv_hidden_sizes", 3, 1) : Integers(3, all.shape()[-1] / 3);
  if (all.rank() != 3 || (past && past.rank() != 5))
    fail("its input must be [batch, tokens, channels], and its past have five axes");
  const Projections x{slice(all, 2, 0, widths[0]),
                      after_past(past ? entry(past, 0, 0) : past, slice(all, 2, widths[0], widths[1])),
                      after_past(past ? entry(past, 0, 1) : past, slice(all, 2, widths[0] + widths[1], widths[2]))};
  const int64_t heads = op.extent("num_heads");
  if (op.wants(1)) op.set_output(1, stack({split_heads(x.keys, heads), split_heads(x.values, heads)}, 0));
  return attend(op, x, padding, bias);
}

Value import_packed_attention(Operation& op) {
  return project_and_attend(op, op.input(0), op.input(1), op.optional(3), op.optional(4), op.optional(5));
}

Value import_q_attention(Operation& op) {
  return project_and_attend(op, dequantized(op, op.input(0), {op.input(3), op.optional(6)}),
                            dequantized(op, op.input(1), {op.input(4), op.optional(7)}), op.optional(5), op.optional(8),
                            {});
}

Value import_multi_head_attention(Operation& op) {
  // The three may be packed into the first input, or the last two into the second, as [batch, tokens, heads, n, depth].
  const size_t packed = op.input(0, 3).rank() == 5 ? 0 : op.input(1, 3).rank() == 5 ? 1 : SIZE_MAX;
  int64_t biased = 0;
  const auto operand = [&](size_t index) {
    Value x =
        index >= packed ? entry(op.input(packed), 3, static_cast<int64_t>(index - packed)) : op.input(index, 3, 4);
    if (index < packed && x.rank() == 4) return merge_heads(x);  // From a cache, and so with its bias.
    x = reshape(x, {x.shape()[0], x.shape()[1], x.shape().count_after(1)});
    const int64_t first = std::exchange(biased, biased + x.shape()[2]);
    return op.optional(3) ? x + slice(op.input(3, 1, 1), 0, first, x.shape()[2]) : x;
  };
  const auto past = [&](size_t index) { return op.optional(index) ? op.input(index, 4, 4) : Value(); };
  if (op.optional(8) || op.optional(9)) fail("it updates a cache in place\n  export the model without a shared cache");
  const Projections x{operand(0), after_past(past(6), operand(1)), after_past(past(7), operand(2))};
  op.set_output(1, split_heads(x.keys, op.extent("num_heads")));
  op.set_output(2, split_heads(x.values, op.extent("num_heads")));
  return attend(op, x, op.optional(4), op.optional(5));
}

}  // namespace

const Operators kRuntimeAttentionOperators = {
    {"com.microsoft.Attention", import_packed_attention},
    {"com.microsoft.MultiHeadAttention", import_multi_head_attention},
    {"com.microsoft.QAttention", import_q_attention},
};

}  // namespace hexport::onnx
