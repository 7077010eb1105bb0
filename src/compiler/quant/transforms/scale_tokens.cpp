#include <cmath>

#include "compiler/ir/rewrite.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/quant/transforms/streams.h"
#include "compiler/quant/transforms/transform.h"

namespace hexport {
namespace {

/// Whether the value is a sum in the stream whose tokens can each take a scale: all that reads it undoes or follows
/// that.
bool can_scale(const Graph& graph, const Stream& stream, NodeId id, const std::vector<NodeId>& readers) {
  const auto is_sum = [&](NodeId node) { return graph[node].op.is<Binary>() && graph[node].type == graph[id].type; };
  return is_sum(id) &&
         std::ranges::all_of(readers, [&](NodeId reader) { return stream.norms.contains(reader) || is_sum(reader); });
}

/// A site's numbers are a scale for each token. Every change of scale costs a product, so a scale stays while it fits.
Sites plan_tokens(const Graph& graph, const Statistics& statistics) {
  constexpr float kHugeRatio = 16, kTolerance = 8;
  const auto readers = readers_of(graph);
  Sites sites;
  for (const Stream& stream : find_streams(graph)) {
    for (const NodeId id : stream.values) {
      if (!can_scale(graph, stream, id, readers[id])) continue;
      const std::vector<float>& floors = statistics[id].row_floors;
      if (floors.empty()) continue;
      std::vector<float> scales(floors.size(), 1);
      for (const NodeId input : graph[id].inputs) {
        if (sites.contains(input)) scales = sites[input];
      }
      const float ordinary = 2 * median_of(floors);
      for (size_t token = 0; token < floors.size() && ordinary > 0; ++token) {
        const float ratio = floors[token] * scales[token] / ordinary;
        const bool misfits = scales[token] == 1 ? ratio > kHugeRatio : ratio > kTolerance || ratio < 1 / kTolerance;
        if (misfits) scales[token] = std::min(std::exp2(std::round(std::log2(ordinary / floors[token]))), 1.0f);
      }
      if (std::ranges::min(scales) < 1) sites[id] = scales;
    }
  }
  return sites;
}

bool fits_tokens(const Graph& graph, NodeId id, const SiteNumbers& scales) {
  return std::ranges::any_of(find_streams(graph), [&](const Stream& stream) {
    return stream.values.contains(id) && can_scale(graph, stream, id, readers_of(graph)[id]) &&
           are_factors(scales, graph[id].type.shape.rows());
  });
}

Graph scale_tokens(const Graph& graph, const Sites& sites) {
  return translate(graph, [&](Graph& into, NodeId id, std::vector<Value> inputs) {
    const Node& node = graph[id];
    for (size_t index = 0; index < inputs.size() && node.op.is<Binary>(); ++index) {
      const auto now = sites.find(id), before = sites.find(node.inputs[index]);
      if (now == sites.end() && before == sites.end()) continue;
      if (now != sites.end() && before != sites.end() && now->second == before->second) continue;
      const auto scales = [&](auto site) {
        return site == sites.end() ? scalar(inputs[0], 1)
                                   : reshape(vector_beside(inputs[0], site->second), node.type.shape.with(-1, 1));
      };
      inputs[index] = inputs[index] * (scales(now) / scales(before));
    }
    return into.add_copy(node, inputs);
  });
}

}  // namespace

const Transform kScaleTokens{"scale outlier tokens", plan_tokens, fits_tokens, scale_tokens, true};

}  // namespace hexport
