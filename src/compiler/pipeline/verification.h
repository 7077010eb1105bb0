#pragma once

#include "compiler/decoder/divergence.h"
#include "compiler/pipeline/gate.h"
#include "compiler/pipeline/layer_errors.h"
#include "compiler/pipeline/samples.h"
#include "compiler/pipeline/tuning/referee.h"
#include "runtime/sessions/bundle_file.h"
#include "runtime/sessions/extensions.h"

namespace hexport {

struct VerifyRequest {
  Data data;
  Path labels;
  Extensions extensions;
  int threads = 0;
};

/// One photo's patch features from both models.
struct FeatureExample {
  std::string name;
  Image photo;
  PatchGrid grid;
  Tensor expected, actual;  ///< [patches, channels]
};

struct Verification {
  struct Accuracy {
    double expected = 0;  ///< The float model's.
    double actual = 0;
  };

  std::vector<std::string> samples;  ///< Their names.
  Score score;
  std::optional<Divergence> divergence;  ///< In place of the score, where tokens are predicted.
  Gate usual_gate;                       ///< What `compile` aims for.
  std::map<std::string, PatchGrid> grids;
  std::optional<Accuracy> accuracy;
  std::vector<LayerError> layers;  ///< Always from the simulator or the CPU: the NPU does not show its layers.
  std::vector<std::string> rewrites;
  std::vector<FeatureExample> examples;
};

/// Compares an entry of a bundle, which `run` runs, with the float model that it is said to come from.
Verification verify_entry(const BundleFile& file, uint32_t entry, Component& model, const Referee::Runner& run,
                          const VerifyRequest& request, Reporter& reporter);

}  // namespace hexport
