#include "api/jobs/survey.h"

#include <set>

#include "compiler/pipeline/target.h"
#include "compiler/targets/htp/obstacles.h"
#include "runtime/qnn/driver.h"
#include "runtime/qnn/sdk.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

class Surveyor {
 public:
  Surveyor(const Intake& intake, const ModelOptions& options)
      : intake_(intake), options_(options), target_(find_target(options.target)) {
    const std::vector<qnn::OpPackage>& packages = options.extensions.op_packages;
    if (target_.chip == nullptr) {
      if (!packages.empty()) throw UsageError("--op-package is for an NPU target; on a CPU, give --plugin");
      return;
    }
    precision_ = &htp::precision_named(resolve_precision(target_, options.precision));
    htp::check_supported(*precision_, *target_.chip);
    if (packages.empty() && !sdk_is_installed()) return;
    driver_ = qnn::open_driver();
    provided_ = driver_->register_packages(packages);
    survey_.asked_validator = true;
  }

  Survey run() && {
    int64_t callee = 0;
    for (const Component& model : intake_.models) {
      survey_.fallbacks.emplace_back();
      for (const Obstacle& obstacle : model.obstacles) add(obstacle);
      for (const CustomOp& op : model.custom_ops) add_custom(callee++, op);
      if (target_.chip == nullptr) continue;
      for (const Obstacle& obstacle : htp::find_obstacles(model.graph(), *precision_, *target_.chip, driver_.get()))
        add(obstacle);
    }
    return std::move(survey_);
  }

 private:
  void add_custom(int64_t callee, const CustomOp& op) {
    const auto provider = std::ranges::find(provided_, op.type, &qnn::PackagedOp::type);
    if (provider != provided_.end()) survey_.packaged[callee] = {provider->package, op};
    const bool npu_lacks_it = target_.chip != nullptr && provider == provided_.end();
    if (target_.bare_metal) {
      add({op.node, qualified_name(op), "hexport lacks this operator, and firmware cannot load a plug-in",
           "express it in standard operators, or cut the model before it with --outputs"});
    } else if (intake_.plugins.find(op) == nullptr) {
      std::string remedy =
          "`hexport op-package` writes a plug-in that lacks only the arithmetic; give it with --plugin";
      if (npu_lacks_it && !options_.allow_cpu_fallback) remedy += ", and add --allow-cpu-fallback or --op-package";
      add({op.node, qualified_name(op), "hexport lacks this operator, and no plug-in provides it", remedy});
    } else if (npu_lacks_it) {
      add({.node = op.node,
           .op = qualified_name(op),
           .reason = "its plug-in runs on the CPU alone",
           .remedy =
               "add --allow-cpu-fallback to split the graph round it, or --op-package with a QNN package that has it",
           .can_fall_back = true});
    }
  }

  void add(const Obstacle& obstacle) {
    if (obstacle.can_fall_back && options_.allow_cpu_fallback) {
      survey_.fallbacks.back().push_back(obstacle);
    } else if (listed_.insert({obstacle.node, obstacle.op, obstacle.reason}).second) {  // Sizes share most of theirs.
      survey_.obstacles.push_back(obstacle);
    }
  }

  const Intake& intake_;
  const ModelOptions& options_;
  Target target_;
  const htp::Precision* precision_ = nullptr;
  std::unique_ptr<qnn::Driver> driver_;
  std::vector<qnn::PackagedOp> provided_;
  std::set<std::array<std::string, 3>> listed_;
  Survey survey_;
};

}  // namespace

bool sdk_is_installed() {
  try {
    qnn::find_sdk();
    return true;
  } catch (const Failure&) {
    return false;
  }
}

Survey survey(const Intake& intake, const ModelOptions& options) { return Surveyor(intake, options).run(); }

std::string describe_obstacles(const std::string& model, const std::vector<Obstacle>& obstacles) {
  std::string text = fmt::format("{} has {}:", model, counted(obstacles.size(), "obstacle"));
  for (const Obstacle& each : obstacles)
    text += fmt::format("\n  {} '{}': {}\n    {}", each.op, each.node, each.reason, each.remedy);
  return text;
}

}  // namespace hexport::api
