#include <fmt/core.h>

#include "compiler/ir/rewrite.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/quant/transforms/transform.h"
#include "core/ops/conv.h"
#include "core/ops/layout.h"

namespace hexport {
namespace {

bool reads_joined_channels(const Graph& graph, NodeId id) {
  if (!is_plain_layer(graph, id) || graph[id].op.as<Conv>().value_or(Conv()).groups > 1) return false;
  const Node& joined = graph[graph[id].inputs[0]];
  return joined.op == Op(Concat{joined.type.rank() - 1}) && !joined.on_host;
}

/// A site is the reading layer.
Sites plan_joins(const Graph& graph, const Statistics& statistics) {
  constexpr float kUnlike = 16;
  Sites sites;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!reads_joined_channels(graph, id)) continue;
    std::vector<float> sizes;
    for (const NodeId part : graph[graph[id].inputs[0]].inputs) sizes.push_back(statistics[part].range.magnitude());
    if (std::ranges::max(sizes) > kUnlike * std::ranges::min(sizes)) sites[id];
  }
  return sites;
}

bool fits_join(const Graph& graph, NodeId id, const SiteNumbers& numbers) {
  return reads_joined_channels(graph, id) && numbers.empty();
}

Graph split_joins(const Graph& graph, const Sites& sites) {
  return translate(graph, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    if (!sites.contains(id)) return into.add_copy(graph[id], inputs);
    Value sum, bias = inputs.size() > 2 ? inputs[2] : Value();
    for (int64_t first = 0; const Value part : inputs[0].inputs()) {
      into.set_scope(fmt::format("{}.from{}", graph[id].name, first));
      const Value weights = slice(inputs[1], -1, first, part.shape()[-1]);
      const Value share = add_op(graph[id].op, {part, weights, std::exchange(bias, {})});
      into.set_scope(graph[id].name);
      sum = sum ? sum + share : share;
      first += part.shape()[-1];
    }
    return sum;
  });
}

}  // namespace

const Transform kSplitJoins{"read unlike parts apart", plan_joins, fits_join, split_joins, true};

}  // namespace hexport
