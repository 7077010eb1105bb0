#pragma once

#include "compiler/decoder/divergence.h"
#include "compiler/pipeline/comparison.h"
#include "compiler/pipeline/npu_build.h"
#include "compiler/pipeline/survey.h"
#include "compiler/simulator/host_machine.h"

namespace hexport {

/// A comparison with the float model.
struct Check {
  Score score;
  std::string how;                       ///< "simulated", "emulated" or "measured".
  std::string inputs;                    ///< In words. Empty if the model was not run whole.
  std::string skipped;                   ///< Why there was none.
  size_t pieces = 0;                     ///< Those that were compared with the simulator, each by itself.
  std::optional<Divergence> divergence;  ///< In place of the score, where tokens are predicted.
};

struct ComponentReport {
  Check accuracy;            ///< Of the quantized graph, on inputs that the quantizer was not fitted to.
  Check check;               ///< Of the finished bundle, loaded and run as a user would.
  size_t calibrated_on = 0;  ///< Samples, or tokens.
};

/// What all the components of one model are compiled with.
struct Compilation {
  const CompileOptions& options;
  Reporter& reporter;
  Target target;
  std::optional<NpuBuild> npu;
  Model model;
  Survey survey;
  Data data;  ///< With each folder's files in its place.
  std::shared_ptr<HostMachine> machine = std::make_shared<HostMachine>(options.threads);
};

/// A component on its way into a bundle. Making one refuses the options that do not suit it, before any work is done.
class Build {
 public:
  virtual ~Build() = default;

  /// Calibrates and quantizes, holds that to the gate, and lowers it to entries and what they call.
  virtual void add_to(BundleContents& contents) = 0;

  /// Loads its entries from the finished bundle, and compares them with the float model.
  virtual ComponentReport check(const BundleFile& bundle) = 0;
};

/// A network of one stage is searched as a whole, and judged by its outputs. One of many is calibrated and quantized a
/// stage at a time, each on what those before it give, and is judged by its predictions. The job is borrowed.
std::unique_ptr<Build> build_whole(const Compilation& job, size_t component);
std::unique_ptr<Build> build_by_stage(const Compilation& job, size_t component);

inline std::unique_ptr<Build> start_build(const Compilation& job, size_t component) {
  return (job.model.components[component].is_staged() ? build_by_stage : build_whole)(job, component);
}

}  // namespace hexport
