#include "compiler/ir/rewrite.h"
#include "compiler/quant/transforms/hadamard.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/quant/transforms/transform.h"
#include "core/ops/attention.h"

namespace hexport {
namespace {

/// A site is a Linear, and its numbers are the size of the heads that it writes and of those that it reads, or 0.
Sites plan_heads(const Graph& graph, const Statistics& /*statistics*/) {
  const auto readers = readers_of(graph);
  Sites sites;
  const auto note = [&](NodeId layer, size_t side, int64_t depth) {
    sites[layer].resize(2);
    sites[layer][side] = static_cast<float>(depth);
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto attention = graph[id].op.as<Attention>();
    if (!attention) continue;
    const NodeId queries = graph[id].inputs[0], keys = graph[id].inputs[1], values = graph[id].inputs[2],
                 reader = readers[id][0];
    if (is_private_linear(graph, queries) && is_private_linear(graph, keys)) {
      for (const NodeId layer : {queries, keys}) note(layer, 0, graph[queries].type.shape[2] / attention->heads);
    }
    const bool projected = graph.uses(id) == 1 && reader != kNoNode && is_plain_linear(graph, reader);
    if (is_private_linear(graph, values) && projected) {
      note(values, 0, graph[id].type.shape[2] / attention->heads);
      note(reader, 1, graph[id].type.shape[2] / attention->heads);
    }
  }
  return sites;
}

Graph rotate_heads(const Graph& graph, const Sites& layers) {
  return translate(graph, [&](Graph& into, NodeId id, std::vector<Value> inputs) {
    if (!layers.contains(id)) return into.add_copy(graph[id], inputs);
    const auto written = static_cast<int64_t>(layers.at(id)[0]), read = static_cast<int64_t>(layers.at(id)[1]);
    if (written > 0) mix_outputs(inputs, into.add_constant(hadamard(written)));
    if (read > 0)
      inputs[1] = reshape(linear(reshape(inputs[1], {-1, read}), into.add_constant(hadamard(read))), inputs[1].shape());
    return into.add_copy(graph[id], inputs);
  });
}

}  // namespace

const Transform kRotateHeads{"rotate the heads", plan_heads, is_planned<plan_heads>, rotate_heads};

}  // namespace hexport
