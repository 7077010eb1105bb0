#pragma once

#include "api/jobs/intake.h"
#include "compiler/targets/htp/packaged_calls.h"
#include "support/common/failure.h"

namespace hexport::api {

/// All that stands between a model and its target.
struct Survey {
  std::vector<Obstacle> obstacles;

  /// For each of the intake's models, the obstacles that the user has let the CPU take.
  std::vector<std::vector<Obstacle>> fallbacks;

  /// The custom ops that the user's QNN op packages provide.
  htp::PackagedCalls packaged;

  bool asked_validator = false;
};

/// Whether Qualcomm's validator can be asked.
bool sdk_is_installed();

/// Joins the importer's obstacles, the custom ops and what the NPU lacks. It does without Qualcomm's validator where
/// the SDK is missing.
Survey survey(const Intake& intake, const ModelOptions& options);

/// "m.onnx has 2 obstacles:", and each with its remedy.
std::string describe_obstacles(const std::string& model, const std::vector<Obstacle>& obstacles);

/// The failure of a model that has obstacles.
class Obstructed : public Failure {
 public:
  Obstructed(const std::string& model, std::vector<Obstacle> found)
      : Failure(describe_obstacles(model, found)), obstacles(std::move(found)) {}

  std::vector<Obstacle> obstacles;
};

}  // namespace hexport::api
