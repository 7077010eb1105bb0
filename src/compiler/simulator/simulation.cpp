#include "compiler/simulator/simulation.h"

#include "compiler/bundle/bundle_reader.h"
#include "compiler/ir/outputs.h"
#include "compiler/targets/htp/simulate.h"
#include "support/common/failure.h"

namespace hexport {

Simulation::Simulation(const BundleFile& file, uint32_t entry, int threads, const std::vector<Path>& plugins)
    : graph_(file.entry(entry).quantized() != nullptr ? read_quantized_graph(file, entry) : read_program(file, entry)),
      outputs_(graph_.outputs().size()),
      machine_(threads) {
  for (const auto& [name, id] : read_witnesses(file, entry)) graph_.add_output(name, graph_.value(id));
  if (const stored::Entry& stored = file.entry(entry); stored.quantized() != nullptr) {
    guards_ = find_range_guards(stored, *stored.quantized());
  } else if (!file.npu_graphs(entry).empty()) {
    fail("{} lacks the quantized graph that the simulator runs\n  use --backend htp", file.name());
  }
  machine_.call = [file, loaded = std::make_shared<Plugins>(plugins)](int64_t callee, Inputs inputs,
                                                                      Span<std::byte> results) {
    const std::optional<CustomOp> op = file.custom_op(callee);
    if (!op) fail("{} has been stripped of the graph that the simulator runs", file.name());
    const HexportOperator* code = loaded->find(*op);
    if (code == nullptr) fail("{} needs a plug-in for {}\n  add --plugin FILE.so", file.name(), qualified_name(*op));
    PluginCall(*code, *op).compute(inputs, results);
  };
}

std::vector<Tensor> Simulation::run(const std::vector<Tensor>& inputs) const {
  std::vector<Tensor> all = run_with_witnesses(inputs);
  all.resize(outputs_);
  return all;
}

std::vector<Tensor> Simulation::run_with_witnesses(const std::vector<Tensor>& inputs) const {
  Shortener shortener(graph_);
  return shortener.shortened(htp::simulate(graph_, inputs, machine_, [&](NodeId id, const Tensor& value) {
    for (auto [guard, end] = guards_.equal_range(id); guard != end; ++guard) guard->second(value.view());
    shortener.observe(id, value);
  }));
}

}  // namespace hexport
