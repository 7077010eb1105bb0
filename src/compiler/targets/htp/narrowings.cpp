#include "compiler/targets/htp/narrowings.h"

#include <fmt/core.h>

#include <functional>
#include <map>
#include <set>

#include "compiler/ir/layer.h"
#include "core/ops/elementwise.h"
#include "core/ops/layout.h"
#include "core/ops/normalize.h"
#include "core/ops/product.h"

namespace hexport::htp {
namespace {

bool mixes_channels(const Graph& graph, NodeId id) { return is_layer(graph[id]) && !is_depthwise(graph, graph[id]); }

/// What lies between a value and the layers that it comes from.
struct Region {
  std::set<NodeId> layers, rest;
};

/// Empty if more than light work lies between, as a norm or a sum with the stream does.
Region region_behind(const Graph& graph, NodeId value) {
  constexpr size_t kMostNodes = 256;
  Region region;
  for (std::vector<NodeId> stack{value}; !stack.empty();) {
    const NodeId id = stack.back();
    stack.pop_back();
    const Node& node = graph[id];
    if (node.role == Node::Role::kConstant) continue;
    if (mixes_channels(graph, id)) {
      region.layers.insert(id);
      continue;
    }
    const bool is_light =
        node.op.is<Unary>() || node.op.is<Binary>() || node.op.is<Clip>() || node.op.has(kMovesValues);
    if (!(is_light || is_layer(node)) || node.on_host || region.rest.size() > kMostNodes) return {};
    if (region.rest.insert(id).second) stack.insert(stack.end(), node.inputs.begin(), node.inputs.end());
  }
  return region;
}

/// One head's products, and what lies between them.
struct Head {
  NodeId scores, mixed;
  Site between;
};

std::vector<Head> find_heads(const Graph& graph) {
  std::vector<Head> heads;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].op.is<MatMul>() || !graph[graph[id].inputs[0]].op.is<Softmax>()) continue;
    Head head{graph[graph[id].inputs[0]].inputs[0], id, {graph[id].inputs[0]}};
    if (graph[head.scores].op.is<Binary>())
      head.between.push_back(head.scores), head.scores = graph[head.scores].inputs[0];
    if (graph[head.scores].op.is<MatMul>()) heads.push_back(std::move(head));
  }
  return heads;
}

/// A site for each attention, from the nodes that `of_head` gives for each of its heads.
std::vector<Site> by_attention(const Graph& graph, const std::function<Site(const Head&)>& of_head) {
  std::map<std::string, size_t> numbers;
  std::vector<Site> sites;
  for (const Head& head : find_heads(graph)) {
    const size_t number = numbers.try_emplace(graph[head.mixed].name, numbers.size()).first->second;
    sites.resize(numbers.size());
    std::ranges::copy(of_head(head), std::back_inserter(sites[number]));
  }
  std::erase(sites, Site());
  return sites;
}

Site all_of(const Region& region) {
  Site site(region.rest.begin(), region.rest.end());
  site.insert(site.end(), region.layers.begin(), region.layers.end());
  return site;
}

std::vector<Site> find_operands(const Graph& graph) {
  return by_attention(graph, [](const Head& head) { return Site{head.scores, head.mixed}; });
}

template <size_t kOperand>
std::vector<Site> find_projections(const Graph& graph) {
  return by_attention(graph, [&](const Head& head) {
    Site site = all_of(region_behind(graph, graph[head.scores].inputs[kOperand]));
    if (kOperand == 1)
      std::ranges::copy(all_of(region_behind(graph, graph[head.mixed].inputs[1])), std::back_inserter(site));
    return site;
  });
}

std::vector<Site> find_scores(const Graph& graph) {
  return by_attention(graph, [](Head head) {
    head.between.insert(head.between.end(), {head.scores, head.mixed});
    return head.between;
  });
}

/// An MLP is layers that widen their input, light work, and a layer that narrows it again.
template <bool kWhole>
std::vector<Site> find_mlps(const Graph& graph) {
  const auto width_of = [&](NodeId id) { return graph[id].type.shape[-1]; };
  std::vector<Site> sites;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!mixes_channels(graph, id) || width_of(graph[id].inputs[0]) <= width_of(id)) continue;
    Region hidden = region_behind(graph, graph[id].inputs[0]);
    const auto widens = [&](NodeId layer) {
      return width_of(graph[layer].inputs[0]) == width_of(id) && width_of(layer) > width_of(id);
    };
    if (hidden.layers.empty() || !std::ranges::all_of(hidden.layers, widens)) continue;
    if (!kWhole) hidden.layers.clear();
    hidden.layers.insert(id);
    sites.push_back(all_of(hidden));
  }
  return sites;
}

bool is_mostly_true(const std::vector<bool>& flags) { return 2 * std::ranges::count(flags, true) > std::ssize(flags); }

// Where two share a node, the later one decides.
constexpr Narrowing kNarrowings[] = {
    {"keys and values", with_narrow_operands(kW8A16), find_operands, 0},
    {"MLPs' activations", kW8A8, find_mlps<false>},
    {"whole MLPs", kW8A8, find_mlps<true>, 0.005},
    {"key and value projections", kW8A8, find_projections<1>},
    {"query projections", kW8A8, find_projections<0>},
    {"attention scores", kW8A8, find_scores},
};

}  // namespace

Span<const Narrowing> narrowings() { return kNarrowings; }

Mix Mix::with(const Narrowing& kind, std::vector<bool> sites) const {
  Mix mix = *this;
  mix.narrowed[&kind] = std::move(sites);
  return mix;
}

std::vector<Precision> Mix::precisions_for(const Graph& legal) const {
  std::vector precisions(legal.size(), base);
  for (const auto& [kind, chosen] : narrowed) {
    const std::vector<Site> sites = kind->find(legal);
    for (size_t index = 0; index < sites.size(); ++index) {
      if (!(sites.size() == chosen.size() ? chosen[index] : is_mostly_true(chosen))) continue;
      for (const NodeId id : sites[index]) precisions[id] = kind->precision;
    }
  }
  return precisions;
}

std::vector<std::string> Mix::in_words() const {
  std::vector<std::string> words;
  for (const auto& [kind, sites] : narrowed) {
    const auto count = std::ranges::count(sites, true);
    words.push_back(count == std::ssize(sites) ? std::string(kind->name)
                                               : fmt::format("{} in {} of {} layers", kind->name, count, sites.size()));
  }
  return words;
}

}  // namespace hexport::htp
