#pragma once

#include "engine/bundle_file.h"
#include "engine/plugins.h"
#include "graph/interpreter.h"
#include "platform/thread_pool.h"

namespace hexport {

/// This machine's fastest kernels and its threads, for interpreting graphs.
class HostMachine : public Machine {
 public:
  /// With 0 threads, one for each core.
  explicit HostMachine(int threads);

 private:
  ThreadPool pool_;
};

/// An entry's graph, run node by node on the host: for an NPU, the quantized graph in our simulator.
class Simulation {
 public:
  Simulation(const BundleFile& file, uint32_t entry, int threads, const std::vector<Path>& plugins);

  const Graph& graph() const { return graph_; }
  const Machine& machine() const { return machine_; }
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;

 private:
  Graph graph_;
  HostMachine machine_;
};

}  // namespace hexport
