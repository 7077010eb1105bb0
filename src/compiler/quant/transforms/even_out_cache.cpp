#include <cmath>
#include <numeric>

#include "compiler/ir/rewrite.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/quant/transforms/transform.h"
#include "core/ops/attention.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"

namespace hexport {
namespace {

/// What the queries or the keys come from before their RoPE: a layer, or a norm whose gain all heads share.
NodeId scaler_before(const Graph& graph, NodeId turned) {
  if (!graph[turned].op.is<Rope>() || graph.uses(turned) != 1) return kNoNode;
  const NodeId source = graph[turned].inputs[0];
  if (is_private_linear(graph, source)) return source;
  if (!graph[source].op.is<Reshape>() || graph.uses(source) != 1) return kNoNode;
  const NodeId norm = graph[source].inputs[0];
  const bool by_head = graph[norm].type.shape[-1] == graph[graph[turned].inputs[1]].type.shape[1];
  return graph[norm].op.is<Norm>() && graph[norm].inputs.size() == 2 && graph.uses(norm) == 1 && by_head ? norm
                                                                                                         : kNoNode;
}

/// The nodes round an Attention that can take a factor for each channel.
struct CacheSite {
  NodeId queries, keys, values, reader;
  int64_t depth, channels, sharers;  // Of a head; of the keys; and the heads to a key.
  bool heads_share_factors;

  static std::optional<CacheSite> at(const Graph& graph, NodeId id) {
    const Node& node = graph[id];
    const auto attention = node.op.as<Attention>();
    if (!attention || graph.uses(id) != 1) return std::nullopt;
    const NodeId queries = scaler_before(graph, node.inputs[0]), keys = scaler_before(graph, node.inputs[1]);
    const NodeId values = node.inputs[2], reader = readers_of(graph)[id][0];
    if (queries == kNoNode || keys == kNoNode || reader == kNoNode || !is_private_linear(graph, values) ||
        !is_plain_linear(graph, reader) || graph[values].type != graph[node.inputs[1]].type)
      return std::nullopt;
    const int64_t width = node.type.shape[2], channels = graph[values].type.shape[2];
    return {{queries, keys, values, reader, width / attention->heads, channels, width / channels,
             graph[queries].op.is<Norm>() || graph[keys].op.is<Norm>()}};
  }

  /// RoPE mixes a channel with the one half a head away, so the two must have one factor.
  int64_t class_of(int64_t channel) const {
    return (heads_share_factors ? 0 : channel / depth * depth) + channel % (depth / 2);
  }

  /// From one for each channel of the keys, one for each channel of the queries.
  std::vector<float> for_all_heads(Span<const float> factors) const {
    std::vector<float> spread(channels * sharers);
    for (int64_t at = 0; at < std::ssize(spread); ++at) spread[at] = factors[at / depth / sharers * depth + at % depth];
    return spread;
  }
};

/// A site is an Attention. Its numbers are three for each channel: what the keys are divided by, what the values are
/// divided by, and what is first taken from the keys.
struct CacheNumbers {
  Span<const float> key_factors, value_factors, centre;

  explicit CacheNumbers(Span<const float> all)
      : key_factors(all.first(all.size() / 3)),
        value_factors(all.subspan(all.size() / 3, all.size() / 3)),
        centre(all.last(all.size() / 3)) {}
};

/// For each channel, the furthest from the centre that any channel of its class went.
std::vector<float> peaks_of(const std::vector<Moments>& seen, const std::vector<float>& centre, const auto& class_of) {
  std::vector<float> by_class(seen.size()), peaks(seen.size());
  for (int64_t at = 0; at < std::ssize(seen); ++at)
    by_class[class_of(at)] =
        std::max({by_class[class_of(at)], seen[at].most - centre[at], centre[at] - seen[at].least});
  for (int64_t at = 0; at < std::ssize(seen); ++at) peaks[at] = by_class[class_of(at)];
  return peaks;
}

void add_factors(SiteNumbers& numbers, const std::vector<float>& peaks, float power) {
  constexpr float kLeastFactor = 0.125f, kMostFactor = 16;  // The queries pay for these with their spare bits.
  const float middle = median_of(peaks);
  for (const float peak : peaks)
    numbers.push_back(std::isnormal(middle) ? std::pow(std::clamp(peak / middle, kLeastFactor, kMostFactor), power)
                                            : 1);
}

Sites plan_cache(const Graph& graph, const Statistics& statistics) {
  constexpr float kWorthAnOp = 0.75f;  // Of the scores' squared error.
  Sites sites;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const std::optional<CacheSite> site = CacheSite::at(graph, id);
    if (!site) continue;
    const std::vector<Moments>& keys = statistics[graph[id].inputs[1]].channels;
    const std::vector<float> none(site->channels);
    const auto key_peaks = [&](const std::vector<float>& centre) {
      return peaks_of(keys, centre, [&](int64_t channel) { return site->class_of(channel); });
    };
    const auto error_with = [&](const std::vector<float>& centre) {
      const std::vector<float> peaks = key_peaks(centre);
      return std::inner_product(peaks.begin(), peaks.end(), peaks.begin(), 0.0f);
    };
    std::vector<float> centre;
    for (const Moments& channel : keys) centre.push_back((channel.least + channel.most) / 2);
    if (!(error_with(centre) < kWorthAnOp * error_with(none))) centre = none;

    add_factors(sites[id], key_peaks(centre), 1);
    // Only half way, as the next layer's weights pay for these.
    const auto head_of = [&](int64_t channel) { return channel / site->depth; };
    add_factors(sites[id], peaks_of(statistics[site->values].channels, none, head_of), 0.5f);
    sites[id].insert(sites[id].end(), centre.begin(), centre.end());
  }
  return sites;
}

bool fits_cache(const Graph& graph, NodeId id, const SiteNumbers& all) {
  const std::optional<CacheSite> site = CacheSite::at(graph, id);
  if (!site || std::ssize(all) != 3 * site->channels || !are_finite(all) ||
      !are_factors({all.begin(), all.begin() + 2 * site->channels}, 2 * site->channels))
    return false;
  for (int64_t channel = 0; channel < site->channels; ++channel) {
    if (all[channel] != all[site->class_of(channel)]) return false;
  }
  return true;
}

std::vector<float> reciprocals_of(Span<const float> factors) {
  std::vector<float> reciprocals;
  for (const float factor : factors) reciprocals.push_back(1 / factor);
  return reciprocals;
}

/// Whatever is taken from all keys moves all of a query's scores alike, which Softmax does not notice.
Graph even_out_cache(const Graph& graph, const Sites& sites) {
  Sites written, read, centres;
  for (const auto& [attention, all] : sites) {
    const CacheSite site = CacheSite::at(graph, attention).value_or(CacheSite());
    const CacheNumbers numbers(all);
    written[site.queries] = site.for_all_heads(numbers.key_factors);
    written[site.keys] = reciprocals_of(numbers.key_factors);
    written[site.values] = reciprocals_of(numbers.value_factors);
    read[site.reader] = site.for_all_heads(numbers.value_factors);
    if (std::ranges::count(numbers.centre, 0) == site.channels) continue;
    std::ranges::transform(numbers.centre, numbers.key_factors, std::back_inserter(centres[graph[attention].inputs[1]]),
                           std::divides());
  }
  return translate(graph, [&](Graph& into, NodeId id, std::vector<Value> inputs) {
    if (written.contains(id)) {
      written[id].resize(graph[id].type.shape[-1]);  // A norm takes one head's.
      scale_outputs(inputs, vector_beside(inputs[0], written[id]));
    }
    if (read.contains(id)) inputs[1] = inputs[1] * vector_beside(inputs[0], read[id]);
    const Value copy = into.add_copy(graph[id], inputs);
    if (!centres.contains(id)) return copy;
    into.set_scope(graph[id].name + ".centred");
    return copy - vector_beside(copy, centres[id]);
  });
}

}  // namespace

const Transform kEvenOutCache{"even out the cache", plan_cache, fits_cache, even_out_cache};

}  // namespace hexport
