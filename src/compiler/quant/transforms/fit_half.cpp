#include <cmath>

#include "compiler/ir/rewrite.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/quant/transforms/streams.h"
#include "compiler/quant/transforms/transform.h"
#include "core/base/half.h"
#include "core/ops/attention.h"
#include "core/ops/normalize.h"

namespace hexport {
namespace {

/// The power of two that brings a magnitude within half of fp16's range, leaving room for unseen inputs.
float shrinking_factor(double magnitude) {
  return static_cast<float>(std::exp2(std::floor(std::log2(kMaxHalf / 2 / magnitude))));
}

/// No score exceeds the sum, over a head, of the queries' peaks times the keys'.
double score_bound(const Node& node, const Statistics& statistics) {
  const std::vector<float>&queries = statistics[node.inputs[0]].channel_peaks,
        &keys = statistics[node.inputs[1]].channel_peaks;
  if (queries.empty() || keys.empty()) return 0;
  const size_t depth = queries.size() / node.op.as<Attention>()->heads, sharing = queries.size() / keys.size();
  double bound = 0;
  for (size_t head = 0; head * depth < queries.size(); ++head) {
    double sum = 0;
    for (size_t i = 0; i < depth; ++i) sum += double{queries[head * depth + i]} * keys[head / sharing * depth + i];
    bound = std::max(bound, sum);
  }
  return bound * node.op.as<Attention>()->scale;
}

/// A site is an Attention or a stream, and its one number is the factor.
Sites plan_half(const Graph& graph, const Statistics& statistics) {
  Sites sites;
  const auto note = [&](NodeId id, double magnitude) {
    if (std::isfinite(magnitude) && shrinking_factor(magnitude) < 1) sites[id] = {shrinking_factor(magnitude)};
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op.is<Attention>()) note(id, score_bound(graph[id], statistics));
  }
  for (const Stream& stream : find_streams(graph)) {
    float largest = 0;
    for (const NodeId value : stream.values) largest = std::max(largest, statistics[value].range.magnitude());
    note(stream.key(), largest);
  }
  return sites;
}

bool fits_overflow(const Graph& graph, NodeId id, const SiteNumbers& factor) {
  return are_factors(factor, 1) &&
         (graph[id].op.is<Attention>() || std::ranges::count(find_streams(graph), id, &Stream::key) > 0);
}

Graph fit_half(const Graph& graph, const Sites& sites) {
  std::map<NodeId, float> factors;
  for (const Stream& stream : find_streams(graph)) {
    if (!sites.contains(stream.key())) continue;
    for (const auto& members : {stream.values, stream.norms}) {
      for (const NodeId id : members) factors[id] = sites.at(stream.key()).at(0);
    }
  }
  return translate(graph, [&](Graph& into, NodeId id, std::vector<Value> inputs) {
    const Node& node = graph[id];
    if (const auto attention = node.op.as<Attention>(); attention && sites.contains(id)) {
      // A scale above 1 is left to Softmax, which applies it after it has subtracted the largest score.
      const float factor = sites.at(id).at(0);
      inputs[0] = inputs[0] * scalar(inputs[0], attention->scale * factor);
      return add_op(Attention{attention->heads, 1 / factor}, inputs);
    }
    if (!factors.contains(id)) return into.add_copy(node, inputs);
    const float factor = factors[id];
    if (const auto norm = node.op.as<Norm>())
      return add_op(Norm{norm->epsilon * factor * factor, norm->center}, inputs);
    if (is_plain_layer(graph, id)) scale_outputs(inputs, vector_beside(inputs[0], {factor}));
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (Stream::takes_constant(graph, id, index)) inputs[index] = inputs[index] * scalar(inputs[index], factor);
    }
    return into.add_copy(node, inputs);
  });
}

}  // namespace

const Transform kFitHalf{"rescale for fp16", plan_half, fits_overflow, fit_half};

}  // namespace hexport
