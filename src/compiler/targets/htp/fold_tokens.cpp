// The NPU works on tiles that are 8 positions high, so a row of tokens [1, n, c] fills an eighth of each. Folded to
// [1, 8, ceil(n / 8), c] it fills them all. The few tokens that round n up are copies of real ones, so they disturb no
// range; keys and values are unfolded, so they are never attended to.

#include <map>
#include <set>

#include "compiler/ir/build.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/operands.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/attention.h"
#include "core/ops/cast.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"

namespace hexport::htp {
namespace {

class TokenFolder {
 public:
  TokenFolder(const Graph& graph, const Formulation& formulation)
      : graph_(graph), rows_(formulation.token_rows), multiple_(rows_ * formulation.row_multiple) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Shape& shape = graph[id].type.shape;
      if (graph[id].op.is<Attention>() && shape[0] == 1 && shape[1] >= std::max<int64_t>(multiple_, 2))
        lengths_.insert(shape[1]);
    }
  }

  Value operator()(Graph& into, NodeId id, std::vector<Value> inputs) {
    const Node& node = graph_[id];
    if (const auto attention = node.op.as<Attention>(); attention && inputs.size() <= 4)
      return attend(*attention, inputs);
    if (!holds_tokens(node.type) || node.on_host) return into.add_copy(node, inputs);
    if (auto part = node.op.as<Slice>(); part && part->axis == 2) {
      part->axis = 3;  // Both forms are offered, and the one that nothing reads is pruned.
      const Value folded = add_op(*part, {fold(inputs[0])}), plain = into.add_copy(node, inputs);
      folded_[plain.id()] = folded;
      return plain;
    }
    const bool joins_channels = node.op == Op(Concat{2});
    if (!joins_channels && !acts_on_each_token(node)) return into.add_copy(node, inputs);
    const size_t operands = joins_channels || node.op.is<Binary>() ? inputs.size() : 1;
    for (size_t i = 0; i < operands; ++i) inputs[i] = fold(inputs[i]);
    return unfold(joins_channels ? concat(inputs, 3) : into.add_copy(node, inputs), node.type.shape[1]);
  }

 private:
  bool holds_tokens(const Type& type) const {
    return type.dtype == DType::kF32 && type.rank() == 3 && type.shape[0] == 1 && lengths_.contains(type.shape[1]);
  }

  static bool acts_on_each_token(const Node& node) {
    return node.op.is<Linear>() || node.op.is<Norm>() || node.op.is<Unary>() || node.op.is<Binary>() ||
           node.op.is<Clip>() || (node.op.is<Cast>() && node.encoding);
  }

  /// Takes [n, c] or [1, n, c]; leaves alone what is the same for all tokens.
  Value fold(Value x) {
    if (x.rank() < 2 || x.shape()[-2] == 1) return x;
    Value& folded = folded_[x.id()];
    if (folded) return folded;
    const int64_t tokens = x.shape()[-2], extra = round_up(tokens, multiple_) - tokens;
    const Value padded = extra == 0 ? x : concat({x, slice(x, -2, tokens - extra, extra)}, -2);
    return folded = reshape(padded, {1, rows_, (tokens + extra) / rows_, x.shape()[-1]});
  }

  Value unfold(Value folded, int64_t tokens) {
    const Value x = slice(reshape(folded, {1, folded.shape().rows(), folded.shape()[-1]}), 1, 0, tokens);
    folded_[x.id()] = folded;
    return x;
  }

  /// [batch, n, heads * d] as [batch, heads, n, d].
  static Value by_head(Value x, int64_t heads) {
    const Shape shape = x.shape();
    if (heads == 1) return reshape(x, {shape[0], 1, shape[1], shape[2]});
    return transpose(reshape(x, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
  }

  /// By now its mask is in the units of the unscaled scores.
  Value attend(const Attention& attention, const std::vector<Value>& inputs) {
    const int64_t heads = attention.heads;
    const Shape shape = inputs[0].shape();
    const bool folds = heads == 1 && holds_tokens(inputs[0].type());
    const Value queries = folds ? fold(inputs[0]) : by_head(inputs[0], heads);
    Value scores = add_op(MatMul{true}, {queries, by_head(inputs[1], heads)});
    if (inputs.size() == 4) scores = scores + shape_mask(inputs[3], folds);
    const Value weights = add_op(Softmax{attention.scale}, {scores});
    const Value mixed = add_op(MatMul{}, {weights, by_head(inputs[2], heads)});
    if (folds) return unfold(mixed, shape[1]);
    return reshape(heads == 1 ? mixed : transpose(mixed, {0, 2, 1, 3}), shape.with(2, -1));
  }

  Value shape_mask(Value mask, bool folds) {
    const Shape shape = with_rank(mask.shape(), 4);
    return folds && shape[2] > 1 ? fold(reshape(mask, shape.part(1, 4))) : reshape(mask, shape);
  }

  const Graph& graph_;
  int64_t rows_, multiple_;
  std::set<int64_t> lengths_;
  std::map<NodeId, Value> folded_;
};

}  // namespace

Graph fold_tokens(const Graph& graph, const Formulation& formulation) {
  return translate(graph, TokenFolder(graph, formulation));
}

}  // namespace hexport::htp
