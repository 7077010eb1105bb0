#include "compiler/ir/outputs.h"

#include "compiler/ir/rewrite.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport {

Graph with_outputs(const Graph& graph, const std::vector<GraphOutput>& outputs) {
  Graph copy;
  const std::vector<Value> copies = append_graph(copy, graph);
  for (const auto& [name, node] : outputs) copy.add_output(name, copies[node]);
  return copy.pruned();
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
