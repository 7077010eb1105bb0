#pragma once

#include "compiler/pipeline/audit/trial.h"

namespace hexport {

/// Qualcomm's compiler has kernels that pass its every check and give wrong answers, at shapes that no rule predicts.
/// Only running them shows it. This runs them beside the simulator, finds the op that departs, and finds another way to
/// write it. If there is none, it fails and names the layer.
class KernelAudit {
 public:
  /// Gives a sample of a graph's inputs, if one is needed.
  using Sample = std::function<std::vector<Tensor>()>;

  /// All are borrowed.
  KernelAudit(const NpuBuild& npu, const Machine& machine, Reporter& reporter)
      : npu_(npu), machine_(machine), reporter_(reporter) {}

  /// Runs one piece of each form that it has not met yet, in parallel. Returns a detour for the first op that departs
  /// in each piece: take them and ask again, until there are none.
  htp::Detours examine_pieces(const Graph& quantized, const Sample& sample);

  /// The same with the whole graph as one piece, for a fault that needs more of it to show.
  htp::Detours examine_whole(const Graph& quantized, const Sample& sample);

  /// How many pieces of distinct forms it has found to be right.
  size_t passed() const;

 private:
  struct Verdict {
    size_t culprit = 0;                   ///< The position in the piece of the first op that departs.
    std::string departure;                ///< Empty if none does.
    const htp::Detour* detour = nullptr;  ///< Null if none helps.
  };

  SimulatedValues simulate_for(const Graph& quantized, const Sample& sample,
                               const std::vector<htp::Piece>& pieces) const;
  Verdict judge(const Graph& quantized, const htp::Piece& piece, const SimulatedValues& values) const;
  void follow(const Verdict& verdict, const Graph& quantized, const htp::Piece& piece, htp::Detours& detours);

  const NpuBuild& npu_;
  const Machine& machine_;
  Reporter& reporter_;
  std::map<std::string, Verdict> verdicts_;   // By form.
  std::map<std::string, int> detours_taken_;  // By layer.
};

}  // namespace hexport
