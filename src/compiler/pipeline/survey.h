#pragma once

#include "compiler/model/model.h"
#include "compiler/pipeline/options.h"
#include "compiler/pipeline/target.h"
#include "compiler/targets/htp/packaged_calls.h"
#include "runtime/qnn/driver.h"
#include "support/common/failure.h"

namespace hexport {

/// All that stands between a model and its target.
struct Survey {
  std::vector<Obstacle> obstacles;

  /// For each component, the obstacles that the user has let the CPU take.
  std::vector<std::vector<Obstacle>> fallbacks;

  /// The custom ops that the user's QNN op packages provide.
  htp::PackagedCalls packaged;

  bool asked_validator = false;
};

/// Whether Qualcomm's validator can be asked.
bool sdk_is_installed();

/// The precision that a component is asked to have, which may be "auto". An encoder has its decoder's, but 8 bits
/// for 4.
std::string precision_for(const Model& model, const Component& component, const ModelOptions& options);

/// Joins the importer's obstacles, the custom ops, a chat template that cannot be run, and what the target lacks. It
/// does without Qualcomm's validator where the SDK is missing.
Survey survey(const Model& model, const ModelOptions& options);

/// If the job fails, adds the obstacle with that cause, and with the failure's own way out if it has one.
void try_out(const std::function<void()>& job, Obstacle obstacle, std::vector<Obstacle>& obstacles);

/// "m.onnx has 2 obstacles:", and each kind, by operator, with its nodes and its remedy.
std::string describe_obstacles(const std::string& model, const std::vector<Obstacle>& obstacles);

/// The failure of a model that has obstacles.
class Obstructed : public Failure {
 public:
  Obstructed(const std::string& model, std::vector<Obstacle> found)
      : Failure(describe_obstacles(model, found)), obstacles(std::move(found)) {}

  std::vector<Obstacle> obstacles;
};

}  // namespace hexport
