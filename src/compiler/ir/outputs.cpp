#include "compiler/ir/outputs.h"

#include "compiler/ir/rewrite.h"
#include "core/ops/by_index.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {

Graph with_outputs(const Graph& graph, const std::vector<GraphOutput>& outputs) {
  Graph copy;
  const std::vector<Value> copies = append_graph(copy, graph);
  for (const auto& [name, node] : outputs) copy.add_output(name, copies[node]);
  return copy.pruned();
}

Shortener::Shortener(const Graph& graph) : graph_(graph) {
  for (const auto& [name, id] : graph.outputs()) {
    if (!graph[id].op.is<Shorten>()) continue;
    const NodeId shape = graph[id].inputs[1];
    shapes_[shape] = graph[shape].stored;
  }
}

void Shortener::observe(NodeId id, const Tensor& value) {
  if (shapes_.contains(id)) shapes_[id] = value;
}

std::vector<Tensor> Shortener::shortened(std::vector<Tensor> outputs) const {
  for (size_t index = 0; Tensor & output : outputs) {
    const Node& node = graph_[graph_.outputs()[index++].node];
    if (!node.op.is<Shorten>()) continue;
    const View counted = Shorten::counted(output.view(), shapes_.at(node.inputs[1]).view());
    output = Tensor(counted, output.bytes().part(0, counted.bytes()));
  }
  return outputs;
}

std::vector<size_t> find_outputs(const std::vector<std::string>& names, const std::vector<std::string>& wanted) {
  for (const std::string& name : wanted) {
    if (std::ranges::count(names, name) == 0)
      throw UsageError(fmt::format("the model has no output named '{}'\n  it has {}", name, join(names)));
  }
  std::vector<size_t> found;
  for (size_t index = 0; index < names.size(); ++index) {
    if (std::ranges::count(wanted, names[index]) != 0) found.push_back(index);
  }
  return found;
}

}  // namespace hexport
