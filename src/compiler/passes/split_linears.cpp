#include "compiler/ir/build.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/rules.h"
#include "core/ops/layout.h"
#include "core/ops/product.h"

namespace hexport {
namespace {

/// Queries, keys and values. More parts, as the gates of a recurrent cell, are too small to gain from it.
constexpr int kMaxLinearParts = 3;

/// For each node, whether it is read only by a few Slices that together take as much as it holds.
std::vector<bool> find_divided(const Graph& graph) {
  std::vector<int> slices(graph.size());
  std::vector<int64_t> taken(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].op.is<Slice>()) continue;
    ++slices[graph[id].inputs[0]];
    taken[graph[id].inputs[0]] += graph[id].type.count();
  }
  std::vector<bool> divided(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    divided[id] = slices[id] == graph.uses(id) && slices[id] <= kMaxLinearParts && taken[id] == graph[id].type.count();
  }
  return divided;
}

/// The last axes of a shape, which together hold `count` elements; or none.
std::optional<Shape> trailing_axes(const Shape& shape, int64_t count) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape.count_after(axis - 1) == count) return shape.part(axis, shape.rank());
  }
  return std::nullopt;
}

Value slice_weights(Value root) {
  const Value whole = root.input(0), layer = before_reshape(whole);
  if (!layer.is<Linear>() || (layer != whole && layer.uses() != 1) || root.type().count() == 0) return {};
  const Value weights = layer.input(1), bias = layer.input(2);
  if (!is_plain_constant(weights) || !is_absent_or_plain(bias)) return {};
  const std::optional<Shape> channels = trailing_axes(whole.shape(), layer.shape()[-1]);
  if (!channels) return {};
  Slice part = *root.as<Slice>();
  part.axis -= whole.rank() - channels->rank();
  if (part.axis < 0 || channels->rank() == kMaxRank) return {};

  const auto part_of = [&](Value table) {
    const Shape row = table.shape().part(1, table.rank());
    const Value view = root.graph().add_constant(table.tensor().reshaped(*channels + row));
    const Tensor rows = compute(part, {view}).tensor();
    return root.graph().add_constant(rows.reshaped(Shape{channels->with(part.axis, part.count).count()} + row));
  };
  return reshape(linear(layer.input(0), part_of(weights), bias ? part_of(bias) : Value()), root.shape());
}

}  // namespace

void split_linears(Graph& graph) {
  const std::vector<bool> divided = find_divided(graph);
  const auto split = [&](Value root) {
    const NodeId whole = root.input(0).id();
    return root.is<Slice>() && whole < std::ssize(divided) && divided[whole] ? slice_weights(root) : Value();
  };
  rewrite_once(graph, {split});
}

}  // namespace hexport
