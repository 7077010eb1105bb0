#pragma once

#include "compiler/simulator/host_machine.h"
#include "runtime/sessions/bundle_file.h"
#include "runtime/sessions/plugins.h"
#include "runtime/sessions/range_guards.h"

namespace hexport {

/// An entry's graph, run node by node on the host: for an NPU, the quantized graph in our simulator.
class Simulation {
 public:
  Simulation(const BundleFile& file, uint32_t entry, int threads, const std::vector<Path>& plugins);

  const Graph& graph() const { return graph_; }
  const Machine& machine() const { return machine_; }
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;

  /// The outputs, and then the witnesses.
  std::vector<Tensor> run_with_witnesses(const std::vector<Tensor>& inputs) const;

 private:
  Graph graph_;
  size_t outputs_;
  HostMachine machine_;
  RangeGuards guards_;
};

}  // namespace hexport
