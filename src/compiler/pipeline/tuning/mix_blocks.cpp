#include <fmt/core.h>

#include <numeric>

#include "compiler/ir/layer.h"
#include "compiler/pipeline/tuning/mixes.h"
#include "compiler/targets/htp/placement.h"

namespace hexport {
namespace {

using htp::Precision;

constexpr int kMostGroups = 32;  // Each costs a trial.

/// Runs of layers that take one precision together. A change of precision converts every value that crosses it, so the
/// groups are cut where only one does: between a transformer's attention and its MLP, or between residual blocks.
struct LayerGroups {
  std::vector<int> of_node;
  int count = 0;
};

LayerGroups group_layers(const Graph& graph) {
  // The graph's order has all that the first output needs before anything that only the others do.
  const NodeId end = graph.outputs().front().node + 1;
  const std::vector<htp::Place> places = htp::place_nodes(graph);
  std::vector<NodeId> last_read(graph.size());
  int layers = 0;
  for (NodeId id = 0; id < end; ++id) {
    layers += is_layer(graph[id]);
    for (const NodeId input : graph[id].inputs) {
      if (input != kNoNode && places[input] == htp::Place::kNpu) last_read[input] = id;
    }
  }

  LayerGroups groups{std::vector<int>(graph.size()), 1};
  NodeId busy_until = 0;
  for (NodeId id = 0, layers_here = 0; id < end; ++id) {
    groups.of_node[id] = groups.count - 1;
    layers_here += is_layer(graph[id]);
    const bool only_value_alive = busy_until <= id && last_read[id] > id;
    const bool ends_layer = graph.uses(id) > 1 || (last_read[id] > id && is_layer(graph[last_read[id]]));
    if (only_value_alive && ends_layer && layers_here >= std::max(layers / kMostGroups, 1)) {
      ++groups.count;
      layers_here = 0;
    }
    busy_until = std::max(busy_until, last_read[id]);
  }
  for (NodeId id = end; id < graph.size(); ++id) {
    for (const NodeId input : graph[id].inputs)
      groups.of_node[id] = std::max(groups.of_node[id], input == kNoNode ? 0 : groups.of_node[input]);
  }
  return groups;
}

class BlockMixer {
 public:
  BlockMixer(NpuQuantizer& quantizer, const Precision& narrow, const Precision& wide)
      : quantizer_(quantizer), narrow_(narrow), wide_(wide), groups_(group_layers(quantizer.float_graph())) {}

  std::vector<Tuned> search(const Gate& gate, Reporter& reporter) {
    const std::vector<double> harm = measure_harm(reporter);
    std::vector<int> by_harm(harm.size()), outwards;
    std::iota(by_harm.begin(), by_harm.end(), 0);
    std::ranges::stable_sort(by_harm, {}, [&](int group) { return harm[group]; });
    for (int low = by_harm[0], high = low + 1; low >= 0 || high < std::ssize(harm);) {
      outwards.push_back(high == std::ssize(harm) || (low >= 0 && harm[low] <= harm[high]) ? low-- : high++);
    }
    std::vector<Tuned> mixes;
    for (const std::vector<int>& order : {by_harm, outwards}) {
      if (std::optional<Tuned> mix = longest_passing(order, gate)) mixes.push_back(std::move(*mix));
      if (by_harm == outwards) break;
    }
    return mixes;
  }

 private:
  std::vector<Precision> with_narrow(Span<const int> chosen) {
    std::vector<Precision> precisions;
    for (const int group : groups_.of_node)
      precisions.push_back(std::ranges::count(chosen, group) != 0 ? narrow_ : wide_);
    return precisions;
  }

  std::vector<double> measure_harm(Reporter& reporter) {
    std::vector<double> harm;
    for (int group = 0; group < groups_.count; ++group) {
      reporter.progress("weighing layers", group, groups_.count, Reporter::Unit::kItems);
      harm.push_back(quantizer_.score_on_few(quantizer_.quantize(with_narrow({&group, 1}))).loss());
    }
    reporter.progress("weighing layers", harm.size(), harm.size(), Reporter::Unit::kItems);
    return harm;
  }

  std::optional<Tuned> longest_passing(Span<const int> order, const Gate& gate) {
    std::optional<Tuned> best;
    most_that_pass(order.size(), [&](size_t count) {
      Tuned mix =
          quantizer_.tune(with_narrow(order.first(count)),
                          fmt::format("{} with {} of {} blocks in {}", wide_.name, count, order.size(), narrow_.name));
      mix.mixed = true;
      const bool passed = gate.is_safely_met(mix.score);
      if (passed) best = std::move(mix);
      return passed;
    });
    return best;
  }

  NpuQuantizer& quantizer_;
  const Precision &narrow_, &wide_;
  LayerGroups groups_;
};

}  // namespace

std::vector<Tuned> mix_blocks(NpuQuantizer& quantizer, const Precision& narrow, const Precision& wide, const Gate& gate,
                              Reporter& reporter) {
  return BlockMixer(quantizer, narrow, wide).search(gate, reporter);
}

}  // namespace hexport
