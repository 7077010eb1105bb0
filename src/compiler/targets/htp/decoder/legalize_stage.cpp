#include "compiler/targets/htp/decoder/legalize_stage.h"

#include "compiler/ir/build.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/rules.h"
#include "compiler/quant/range.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/attention.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"
#include "runtime/generation/npu_tensors.h"

namespace hexport::htp {
namespace {

/// [..., n, heads * depth] as [1, heads, n, depth].
Value heads_apart(Value x, int64_t depth) {
  return transpose(reshape(x, {1, -1, x.shape()[-1] / depth, depth}), {0, 2, 1, 3});
}

Value turn_heads(Value x, Value cos, Value sin) {
  const int64_t half = cos.shape()[3];
  const Value heads = heads_apart(x, 2 * half), a = slice(heads, 3, 0, half), b = slice(heads, 3, half, half);
  const Value a_cos = a * cos, b_sin = b * sin, a_sin = a * sin, b_cos = b * cos;
  return concat({a_cos - b_sin, a_sin + b_cos}, 3);
}

/// The heads that share a key are rows of one product, so the cache is neither copied nor read twice.
Value attend_in_groups(float scale, Value queries, Value keys, Value values, Value mask) {
  const int64_t heads = queries.shape()[1], depth = queries.shape()[3];
  const Shape grouped{keys.shape()[1], 1, -1, depth};
  const Value key_columns = transpose(reshape(keys, grouped), {0, 1, 3, 2});
  const Value scores = as_port(PortRole::kKeys, add_op(MatMul{}, {reshape(queries, grouped), key_columns}));
  const Value weights = add_op(Softmax{scale}, {scores + mask});
  const Value mixed =
      as_port(PortRole::kValues, add_op(MatMul{}, {weights, reshape(heads_apart(values, depth), grouped)}));
  return reshape(transpose(reshape(mixed, {1, heads, -1, depth}), {0, 2, 1, 3}), {1, 1, -1, heads * depth});
}

const Node& attention_of(const Graph& block) {
  NodeId id = 0;
  while (!block[id].op.is<Attention>()) ++id;
  return block[id];
}

Value add_port(Graph& into, const Graph& stage, const Node& node, const Encoding& stream) {
  const int64_t tokens = stage[stage.inputs()[0]].type.shape[1];
  const auto add = [&](PortRole role, std::string_view name, const Type& type, const Encoding& encoding = {}) {
    return as_port(role, into.add_input(std::string(name), type, encoding));
  };
  const auto table = [&](std::string_view name) {
    return add(node.port, name, {DType::kF32, {1, 1, tokens, node.type.shape[1] / 2}},
               fit_encoding({-1, 1}, DType::kU16));
  };
  using enum PortRole;
  switch (node.port) {
    case kPast: {
      const Node& attention = attention_of(stage);
      const int64_t sharers = stage[attention.inputs[0]].type.count() / stage[attention.inputs[1]].type.count();
      const bool is_local = attention.op.as<Attention>()->window > 0;
      return add(is_local ? kLocalMask : kMask, is_local ? npu_tensor::kLocalMask : npu_tensor::kMask,
                 {DType::kF32, {1, 1, sharers * tokens, tokens}});
    }
    case kCos: return table(npu_tensor::kCos);
    case kSin: return table(npu_tensor::kSin);
    case kLocalCos: return table(npu_tensor::kLocalCos);
    case kLocalSin: return table(npu_tensor::kLocalSin);
    default:
      return add(node.port, node.port == kStream ? "x" : npu_tensor::kEmbeddings,
                 {DType::kF32, Shape{1} + node.type.shape}, stream);
  }
}

}  // namespace

Graph legalize_stage(const Graph& stage, const Encoding& stream) {
  Graph legal = translate(stage, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    const Node& node = stage[id];
    if (node.op.is<Rope>()) return turn_heads(inputs[0], inputs[1], inputs[2]);
    if (const auto attention = node.op.as<Attention>()) {
      const bool is_turned = stage[node.inputs[0]].op.is<Rope>();
      const auto apart = [&](Value x) {
        return is_turned ? x : heads_apart(x, node.type.shape[-1] / attention->heads);
      };
      return attend_in_groups(attention->scale, apart(inputs[0]), apart(inputs[1]), inputs[2], inputs[4]);
    }
    if (node.role == Node::Role::kInput) return add_port(into, stage, node, stream);
    if (!node.inputs.empty() && stage[node.inputs[0]].op.is<Rope>())  // The keys less their centre.
      return into.add_copy(node, {inputs[0], reshape(inputs[1], inputs[0].shape().with(2, 1))});
    return into.add_copy(node, inputs);
  });
  rewrite(legal, {fold_constants, expand_missing_ops, expand_silu});
  return legal;
}

}  // namespace hexport::htp
