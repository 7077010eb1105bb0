#pragma once

#include "compiler/decoder/divergence.h"
#include "compiler/pipeline/gate.h"
#include "compiler/pipeline/layer_errors.h"
#include "compiler/pipeline/samples.h"
#include "compiler/pipeline/task_trial.h"
#include "compiler/pipeline/tuning/referee.h"
#include "runtime/sessions/bundle_file.h"

namespace hexport {

/// One photo's patch features from both models.
struct FeatureExample {
  std::string name;
  Image photo;
  PatchGrid grid;
  Tensor expected, actual;  ///< [patches, channels]
};

struct Verification : TaskFindings {
  std::vector<std::string> samples;  ///< Their names.
  Score score;
  std::optional<Divergence> divergence;  ///< In place of the score, where tokens are predicted.
  Gate usual_gate;                       ///< What `compile` aims for.
  std::map<std::string, PatchGrid> grids;
  std::vector<LayerError> layers;  ///< Always from the simulator or the CPU: the NPU does not show its layers.
  std::vector<std::string> rewrites;
  std::vector<FeatureExample> examples;
};

/// Compares the outputs of an entry, which `run` gives and then its witnesses, with the float network's.
/// `truth` and the questions are as for a TaskTrial.
Verification compare_outputs(const BundleFile& file, uint32_t entry, Component network, const Referee::Runner& run,
                             const Data& listed, const Path& truth, Both<Question> questions, const Machine& machine,
                             Reporter& reporter);

/// Compares their layers. The compiler's rewrites change the basis and the scale of inner values, so the float network
/// goes through them too. Fails if they were made for another graph, as that of an ONNX export is beside its
/// checkpoint's.
std::vector<LayerError> trace_entry(const BundleFile& file, uint32_t entry, const Component& network,
                                    const Data& listed, const Machine& machine);

}  // namespace hexport
