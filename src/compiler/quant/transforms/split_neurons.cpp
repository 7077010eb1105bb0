#include "compiler/ir/rewrite.h"
#include "compiler/ir/tensors.h"
#include "compiler/quant/transforms/layers.h"
#include "compiler/quant/transforms/transform.h"
#include "core/ops/gather.h"
#include "core/ops/product.h"

namespace hexport {
namespace {

/// Whether each channel of the value comes from its own rows of Linears that nothing else reads.
bool is_hidden_layer(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (is_private_linear(graph, id)) return true;
  const bool gates = node.op.is<Binary>() && node.op.as<Binary>()->function == Binary::Function::kMultiply;
  return graph.uses(id) == 1 && (node.op.is<Unary>() || gates) && std::ranges::all_of(node.inputs, [&](NodeId input) {
           const bool nests = graph[input].op.is<Binary>() || (node.op.is<Unary>() && graph[input].op.is<Unary>());
           return !nests && graph[input].type == node.type && is_hidden_layer(graph, input);
         });
}

bool ends_an_mlp(const Graph& graph, NodeId id) {
  return is_plain_linear(graph, id) && is_hidden_layer(graph, graph[id].inputs[0]);
}

/// A site's numbers are 1 for each neuron that is to move, and 0 for the others.
Sites plan_split(const Graph& graph, const Statistics& statistics) {
  constexpr size_t kMostMoved = 32;  // One tile's depth on the NPU.
  constexpr float kOutlierRatio = 8;
  Sites sites;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!ends_an_mlp(graph, id)) continue;
    const std::vector<float>& peaks = statistics[graph[id].inputs[0]].channel_peaks;
    if (peaks.empty()) continue;
    std::vector<float> sorted = peaks;
    std::ranges::sort(sorted, std::greater());
    const float ordinary = sorted[std::min(kMostMoved, sorted.size() / 4)];
    if (!(sorted[0] > kOutlierRatio * ordinary)) continue;
    for (const float peak : peaks) sites[id].push_back(peak > kOutlierRatio / 2 * ordinary ? 1 : 0);
  }
  return sites;
}

bool fits_neurons(const Graph& graph, NodeId id, const SiteNumbers& marks) {
  const int64_t moved = std::ranges::count(marks, 1), kept = std::ranges::count(marks, 0);
  return ends_an_mlp(graph, id) && std::ssize(marks) == graph[graph[id].inputs[0]].type.shape[-1] && moved > 0 &&
         kept > 0 && moved + kept == std::ssize(marks);
}

Value pick(Value table, int64_t axis, Value indices) {
  return table ? add_op(Gather{axis}, {table, indices}) : Value();
}

/// The same hidden layer, for these neurons alone.
Value hidden_part(Value hidden, Value neurons, const std::string& suffix) {
  std::vector<Value> inputs = hidden.inputs();
  const size_t first = hidden.is<Linear>() ? 1 : 0;
  for (size_t index = first; index < inputs.size(); ++index) {
    inputs[index] = hidden.is<Linear>() ? pick(inputs[index], 0, neurons) : hidden_part(inputs[index], neurons, suffix);
  }
  hidden.graph().set_scope(hidden.node().name + suffix);
  return add_op(hidden.op(), inputs);
}

Graph split_neurons(const Graph& graph, const Sites& sites) {
  return translate(graph, [&](Graph& into, NodeId id, const std::vector<Value>& inputs) {
    if (!sites.contains(id)) return into.add_copy(graph[id], inputs);
    const auto branch = [&](float moved, const std::string& suffix, Value bias) {
      const Value neurons = into.add_constant(indices_of(sites.at(id), moved));
      const Value hidden = hidden_part(inputs[0], neurons, suffix);
      into.set_scope(graph[id].name + suffix);
      return linear(hidden, pick(inputs[1], 1, neurons), bias);
    };
    const Value ordinary = branch(0, "", inputs.size() > 2 ? inputs[2] : Value());
    return ordinary + branch(1, std::string(kOutlierSuffix), {});
  });
}

}  // namespace

const Transform kSplitNeurons{"split off outlier neurons", plan_split, fits_neurons, split_neurons, true};

}  // namespace hexport
