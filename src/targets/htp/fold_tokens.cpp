// The NPU works on tiles of 8 x 8 positions, so a row of tokens [1, n, c] fills an eighth of each. Folded to
// [1, 8, ceil(n / 8), c] it fills them all. The few tokens that round n up are copies of real ones, so they disturb no
// range; keys and values are unfolded, so they are never attended to.

#include <map>
#include <set>

#include "graph/build.h"
#include "graph/rewrite.h"
#include "ops/attention.h"
#include "ops/cast.h"
#include "ops/layout.h"
#include "ops/normalize.h"
#include "ops/product.h"
#include "targets/htp/legalize.h"

namespace hexport::htp {
namespace {

constexpr int64_t kTileHeight = 8;

class Folder {
 public:
  explicit Folder(const Graph& graph) : graph_(graph) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Shape& shape = graph[id].type.shape;
      if (graph[id].op.is<Attention>() && shape[0] == 1 && shape[1] >= kTileHeight) lengths_.insert(shape[1]);
    }
  }

  Value operator()(Graph& into, NodeId id, std::vector<Value> inputs) {
    const Node& node = graph_[id];
    if (const auto attention = node.op.as<Attention>(); attention && inputs.size() <= 4)
      return attend(*attention, inputs);
    if (!holds_tokens(node.type.shape) || !acts_on_each_token(node)) return into.add_copy(node, inputs);
    const size_t operands = node.op.is<Binary>() ? 2 : 1;
    for (size_t i = 0; i < operands; ++i) inputs[i] = fold(inputs[i]);
    return unfold(into.add_copy(node, inputs), node.type.shape[1]);
  }

 private:
  bool holds_tokens(const Shape& shape) const {
    return shape.rank() == 3 && shape[0] == 1 && lengths_.contains(shape[1]);
  }

  static bool acts_on_each_token(const Node& node) {
    if (node.type.dtype != DType::kF32) return false;
    return node.op.is<Linear>() || node.op.is<Norm>() || node.op.is<Unary>() || node.op.is<Binary>() ||
           node.op.is<Clip>() || (node.op.is<Cast>() && node.encoding);
  }

  /// Takes [n, c] or [1, n, c]; leaves alone what is the same for all tokens.
  Value fold(Value x) {
    if (x.rank() < 2 || x.shape()[-2] == 1) return x;
    Value& folded = folded_[x.id()];
    if (folded) return folded;
    const int64_t tokens = x.shape()[-2], extra = round_up(tokens, kTileHeight) - tokens;
    const Value padded = extra == 0 ? x : concat({x, slice(x, -2, tokens - extra, extra)}, -2);
    return folded = reshape(padded, {1, kTileHeight, (tokens + extra) / kTileHeight, x.shape()[-1]});
  }

  Value unfold(Value folded, int64_t tokens) {
    const Value x = slice(reshape(folded, {1, folded.shape().rows(), folded.shape()[-1]}), 1, 0, tokens);
    folded_[x.id()] = folded;
    return x;
  }

  static Value as_one_row(Value x) { return reshape(x, {x.shape()[0], 1, x.shape()[1], x.shape()[2]}); }

  /// By now its mask is in the units of the unscaled scores.
  Value attend(const Attention& attention, const std::vector<Value>& inputs) {
    const Shape shape = inputs[0].shape();
    const bool folds = holds_tokens(shape);
    const Value queries = folds ? fold(inputs[0]) : as_one_row(inputs[0]);
    const Value keys = as_one_row(inputs[1]), values = as_one_row(inputs[2]);
    const int64_t depth = shape[2] / attention.heads, shared = keys.shape()[3] / depth;
    const int64_t value_depth = values.shape()[3] / shared;

    std::vector<Value> heads;
    Value mask;
    for (int64_t head = 0; head < attention.heads; ++head) {
      const int64_t source = head / (attention.heads / shared);
      Value scores =
          add_op(MatMul{true}, {slice(queries, 3, head * depth, depth), slice(keys, 3, source * depth, depth)});
      if (inputs.size() == 4) {
        const bool by_head = inputs[3].rank() >= 3 && inputs[3].shape()[-3] > 1;
        if (by_head || head == 0) mask = shape_mask(by_head ? slice(inputs[3], -3, head, 1) : inputs[3], folds);
        scores = scores + mask;
      }
      const Value weights = add_op(Softmax{attention.scale}, {scores});
      heads.push_back(add_op(MatMul{}, {weights, slice(values, 3, source * value_depth, value_depth)}));
    }
    const Value mixed = concat(heads, 3);
    return folds ? unfold(mixed, shape[1]) : reshape(mixed, shape.with(2, mixed.shape()[3]));
  }

  Value shape_mask(Value mask, bool folds) {
    const Shape shape = Shape::filled(4 - mask.rank(), 1) + mask.shape();
    mask = reshape(mask, shape);
    return folds && shape[2] > 1 ? fold(reshape(mask, shape.part(1, 4))) : mask;
  }

  const Graph& graph_;
  std::set<int64_t> lengths_;
  std::map<NodeId, Value> folded_;
};

}  // namespace

Graph fold_tokens(const Graph& graph) { return translate(graph, Folder(graph)); }

}  // namespace hexport::htp
