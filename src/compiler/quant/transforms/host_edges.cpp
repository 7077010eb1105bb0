#include "compiler/ir/edges.h"
#include "compiler/ir/rewrite.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/quant/transforms/standardize.h"

namespace hexport {
namespace {

bool computes(const Node& node) { return node.op && !node.op.has(kMovesValues) && node.type.dtype == DType::kF32; }

/// A site is an op at the entrance that some product waits for. A graph with no product is left to the NPU whole.
Sites plan_entrance(const Graph& graph, const Statistics& /*statistics*/) {
  const std::vector<bool> entrance = find_entrance(graph), exit = find_exit(graph);
  Sites sites;
  bool matters = false;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!entrance[id] || exit[id] || !graph[id].op || graph[id].on_host) continue;
    sites[id];
    matters |= computes(graph[id]) || graph[id].inputs.size() > 1;
  }
  return matters ? sites : Sites();
}

bool fits_entrance(const Graph& graph, NodeId id, const SiteNumbers& numbers) {
  return graph[id].op.has(kLight) && numbers.empty();
}

/// A site is an op at the exit; or, with numbers, what those ops read, which the NPU then gives in standard form.
Sites plan_exit(const Graph& graph, const Statistics& statistics) {
  const std::vector<bool> entrance = find_entrance(graph), exit = find_exit(graph);
  const auto is_at_exit = [&](NodeId reader) { return reader == kNoNode || exit[reader]; };
  if (std::ranges::all_of(graph.outputs(), [&](const GraphOutput& output) { return entrance[output.node]; })) return {};
  const std::vector<std::vector<NodeId>> readers = readers_of(graph);
  Sites sites;
  bool matters = false;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (exit[id]) {
      sites[id];
      matters |= computes(graph[id]);
    } else if (!entrance[id] && std::ranges::all_of(readers[id], is_at_exit) && !statistics[id].channels.empty()) {
      const Maker maker = maker_of(graph, id, true);
      const auto standard = maker ? standard_for(statistics[id].channels, maker.shifts) : std::nullopt;
      if (standard) sites[id] = standard->numbers(), matters = true;
    }
  }
  return matters ? sites : Sites();
}

bool fits_exit(const Graph& graph, NodeId id, const SiteNumbers& numbers) {
  if (numbers.empty()) return graph[id].op.has(kLight);
  return !comes_from_host(graph, id) && maker_of(graph, id, true) &&
         Standard::of(numbers).fits(graph[id].type.shape[-1]);
}

Graph move_to_host(const Graph& graph, const Sites& sites) {
  std::map<NodeId, NodeId> result_of;
  for (const auto& [id, numbers] : sites) {
    if (!numbers.empty()) result_of[maker_of(graph, id, true).node] = id;
  }
  return translate(graph, [&](Graph& into, NodeId id, std::vector<Value> inputs) {
    if (result_of.contains(id)) standardize_result(inputs, Standard::of(sites.at(result_of[id])));
    const Value copy = into.add_copy(graph[id], inputs);
    if (!sites.contains(id)) return copy;
    copy.node().on_host = sites.at(id).empty();
    if (copy.node().on_host) return copy;
    const Standard standard = Standard::of(sites.at(id));
    into.set_scope_of({.name = graph[id].name + ".result", .on_host = true});
    return copy * vector_beside(copy, standard.scales) + vector_beside(copy, standard.offsets);
  });
}

}  // namespace

const Transform kPrepareOnHost{"prepare the inputs on the host", plan_entrance, fits_entrance, move_to_host, true};
const Transform kFinishOnHost{"finish the outputs on the host", plan_exit, fits_exit, move_to_host, true};

}  // namespace hexport
