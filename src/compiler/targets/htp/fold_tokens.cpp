// The NPU works on tiles that are 8 positions high, so a row of tokens [1, n, c] fills an eighth of each. Folded to
// [1, 8, ceil(n / 8), c] it fills them all. The few tokens that round n up are copies of real ones, so they disturb no
// range; keys and values are unfolded, so they are never attended to. Each sequence of a batch is folded alike.

#include <cmath>
#include <map>

#include "compiler/ir/build.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/operands.h"
#include "compiler/targets/htp/legalize.h"
#include "core/ops/attention.h"
#include "core/ops/cast.h"
#include "core/ops/conv.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"

namespace hexport::htp {
namespace {

constexpr int64_t kManyTokens = 256;  // Fewer do not repay the folding, unless attention has them anyway.

bool acts_on_each_token(const Node& node) {
  return node.op.is<Linear>() || node.op.is<Norm>() || node.op.is<Unary>() || node.op.is<Binary>() ||
         node.op.is<Clip>() || node.op.is<PRelu>() || (node.op.is<Cast>() && node.encoding);
}

/// A convolution along one axis, as of a sound.
bool is_long_signal(const Node& node) {
  const auto conv = node.op.as<Conv>();
  return conv && conv->window.pads_before[0] == 0 && !node.on_host && node.type.shape.count_before(2) == 1 &&
         node.type.shape[2] >= kManyTokens;
}

class TokenFolder {
 public:
  TokenFolder(const Graph& graph, const Formulation& formulation)
      : graph_(graph), cuts_folded_(formulation.cuts_folded_keys) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      if (node.op.is<Linear>() && node.type.rank() == 3 && node.type.shape[1] >= kManyTokens)
        choose_grid(node.type.shape[1], formulation);
      if (is_long_signal(node)) choose_grid(node.type.shape[2], formulation);
      if (!node.op.is<Attention>()) continue;
      for (const NodeId tokens : {node.inputs[0], node.inputs[1]})
        choose_grid(graph[tokens].type.shape[1], formulation);
    }
    for (NodeId id = 0; id < graph.size() && formulation.image_rows; ++id) {
      if (!graph[id].op.is<Reshape>()) continue;
      const Shape &from = graph[graph[id].inputs[0]].type.shape, &to = graph[id].type.shape;
      note_image(from, to), note_image(to, from);
    }
  }

  Value operator()(Graph& into, NodeId id, std::vector<Value> inputs) {
    const Node& node = graph_[id];
    if (const auto attention = node.op.as<Attention>(); attention && inputs.size() <= 4)
      return attend(*attention, inputs);
    if (is_long_signal(node) && inputs[0].shape()[1] == 1 && inputs[1].shape()[1] == 1 &&
        grids_.contains(node.type.shape[2]))
      return convolve_signal(node, inputs);
    if (node.op.is<Reshape>() && inputs[0].is<Reshape>() && inputs[0].input(0).type() == node.type)
      return inputs[0].input(0);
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
  void choose_grid(int64_t tokens, const Formulation& formulation) {
    const int64_t side = std::llround(std::sqrt(tokens)), length = formulation.row_length;
    const int64_t rows = formulation.token_rows, multiple = rows * formulation.row_multiple;
    if (tokens < std::max<int64_t>(length != 0 ? length : multiple, 2)) return;
    grids_[tokens] = formulation.image_rows && side * side == tokens ? Dims{side, side}
                     : length != 0                                   ? Dims{round_up(tokens, length) / length, length}
                                                                     : Dims{rows, round_up(tokens, multiple) / rows};
  }

  void note_image(const Shape& image, const Shape& tokens) {
    if (image.rank() == 4 && image[1] > 1 && image[2] > 1 && tokens == Shape{image[0], image[1] * image[2], image[3]})
      grids_[tokens[1]] = image.part(1, 3);
  }

  bool holds_tokens(const Type& type) const {
    return type.dtype == DType::kF32 && type.rank() == 3 && grids_.contains(type.shape[1]);
  }

  /// Takes [n, c] or [batch, n, c], where n may be 1 for what is the same for all tokens.
  Value fold(Value x) {
    if (x.rank() < 2 || x.shape().rows() == 1) return x;
    Value& folded = folded_[x.id()];
    if (folded) return folded;
    const Shape shape = with_rank(x.shape(), 3);
    const Dims grid = shape[1] == 1 ? Dims{1, 1} : grids_.at(shape[1]);
    const int64_t extra = grid.count() - shape[1];
    const Value padded = extra == 0 ? x : concat({x, slice(x, -2, shape[1] - extra, extra)}, -2);
    return folded = reshape(padded, {shape[0], grid[0], grid[1], shape[2]});
  }

  Value unfold(Value folded, int64_t tokens) {
    const Shape shape = folded.shape();
    const Value x = slice(reshape(folded, {shape[0], shape[1] * shape[2], shape[3]}), 1, 0, tokens);
    folded_[x.id()] = folded;
    return x;
  }

  /// Each row of the result comes from a piece of the signal, and the pieces overlap by the kernel's reach.
  Value convolve_signal(const Node& node, std::vector<Value> inputs) {
    constexpr int64_t kMostRows = 24;
    Conv conv = *node.op.as<Conv>();
    Window& window = conv.window;
    const int64_t tokens = node.type.shape[2], given = inputs[0].shape()[2];
    const Dims own = grids_.at(tokens), grid = own[0] <= kMostRows ? own : Dims{8, ceil_div<int64_t>(tokens, 8)};
    const int64_t taps = inputs[1].shape()[2], before = window.pads_before[1];
    const int64_t piece = window.source(1, grid[1] - 1, taps - 1) + before + 1;
    const int64_t after = std::max<int64_t>(window.source(1, grid.count() - 1, taps - 1) + 1 - given, 0);
    const Value padded =
        before + after == 0 ? inputs[0] : add_op(Pad{{0, 0, before, 0}, {0, 0, after, 0}}, {inputs[0]});
    std::vector<Value> pieces;
    pieces.reserve(grid[0]);
    for (int64_t row = 0; row < grid[0]; ++row)
      pieces.push_back(slice(padded, 2, row * grid[1] * window.strides[1], piece));
    inputs[0] = concat(pieces, 1);
    window = {.strides = {1, window.strides[1]}, .dilations = {1, window.dilations[1]}};
    const Value result = unfold(add_op(conv, inputs), tokens);
    if (grid != own) folded_.erase(result.id());
    return reshape(result, node.type.shape);
  }

  /// A head of the keys or the values may be cut out, and converted, while its tokens are still folded.
  Value unfolded_last(Value x) {
    return cuts_folded_ && x.is<Slice>() && folded_.contains(x.id()) ? unfold(folded_[x.id()], x.shape()[1]) : x;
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
    Value scores = add_op(MatMul{true}, {queries, by_head(unfolded_last(inputs[1]), heads)});
    if (inputs.size() == 4) scores = scores + shape_mask(inputs[3], folds);
    const Value weights = add_op(Softmax{attention.scale}, {scores});
    const Value mixed = add_op(MatMul{}, {weights, by_head(unfolded_last(inputs[2]), heads)});
    if (folds) return unfold(mixed, shape[1]);
    return reshape(heads == 1 ? mixed : transpose(mixed, {0, 2, 1, 3}), shape.with(2, -1));
  }

  Value shape_mask(Value mask, bool folds) {
    const Shape shape = with_rank(mask.shape(), 4);
    return folds && shape[2] > 1 ? fold(reshape(mask, {shape[0], shape[2], shape[3]})) : reshape(mask, shape);
  }

  const Graph& graph_;
  bool cuts_folded_;
  std::map<int64_t, Dims> grids_;  // The rows and columns for each number of tokens.
  std::map<NodeId, Value> folded_;
};

}  // namespace

Value as_sequence(Value root) {
  const Shape& shape = root.shape();
  if (root.rank() < 2 || root.rank() == 3 || shape[-2] < kManyTokens || shape.rows() != shape[-2]) return {};
  std::vector<Value> inputs = root.inputs();
  const auto was_sequence = [](Value x) {
    return (x.is<Reshape>() && x.input(0).rank() == 3) || is_long_signal(x.node());
  };
  const bool has_weights = root.is<Linear>() || root.is<Norm>();
  if (!has_weights && !(acts_on_each_token(root.node()) && std::ranges::any_of(inputs, was_sequence))) return {};
  for (Value& x : std::span(inputs).first(root.is<Binary>() ? 2 : 1))
    x = x.rank() < 2 ? x : reshape(x, {1, x.shape().rows(), x.shape()[-1]});
  return reshape(root.graph().add_copy(root.node(), inputs), shape);
}

// A result that does not fit in VTCM, such as a vocabulary's scores, is spilled whole unless a band of its rows does.
Value narrow_rows_for_wide_layer(Value root) {
  constexpr int64_t kRowLength = 8, kWide = 8192, kManyElements = 1 << 21;
  if (!root.is<Linear>() || root.shape()[-1] < kWide || root.type().count() < kManyElements) return {};
  const Value x = root.input(0);
  if (x.shape().rows() % kRowLength != 0) return {};
  return reshape(linear(reshape(x, {1, -1, kRowLength, x.shape()[-1]}), root.input(1), root.input(2)), root.shape());
}

Graph fold_tokens(const Graph& graph, const Formulation& formulation) {
  return translate(graph, TokenFolder(graph, formulation));
}

}  // namespace hexport::htp
