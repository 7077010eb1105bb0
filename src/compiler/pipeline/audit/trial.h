#pragma once

#include "compiler/pipeline/npu_build.h"
#include "compiler/targets/htp/detours.h"
#include "compiler/targets/htp/pieces.h"

namespace hexport {

/// What the simulator gave for some nodes of a quantized graph.
using SimulatedValues = std::map<NodeId, Tensor>;

/// A piece of a quantized graph, with the inputs that the simulator gave it, and what it should make of them.
class PieceTrial {
 public:
  PieceTrial(const Graph& quantized, Span<const NodeId> piece, const SimulatedValues& values, const Machine& machine);

  /// How Qualcomm's library departs from the simulator, in words; nothing if it does not. Detours are by the nodes of
  /// the whole graph.
  std::optional<std::string> departure(const NpuBuild& npu, const htp::Detours& detours = {}) const;

 private:
  std::optional<std::string> wrong_choice(const Tensor& indices) const;

  Graph graph_;
  std::vector<NodeId> sources_;
  std::vector<Tensor> inputs_, simulated_, exact_;
};

}  // namespace hexport
