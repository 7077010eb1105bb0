#include "compiler/pipeline/survey.h"

#include <set>

#include "compiler/pipeline/decoder/lowering.h"
#include "compiler/pipeline/target.h"
#include "compiler/targets/htp/obstacles.h"
#include "runtime/qnn/driver.h"
#include "runtime/qnn/sdk.h"
#include "support/common/text.h"
#include "tasks/text/chat_families.h"

namespace hexport {
namespace {

/// A plug-in is the last resort for an operator that is not the user's own.
std::string first_remedy_for(const CustomOp& op) {
  if (op.domain.starts_with("com.microsoft") || op.domain.starts_with("com.ms."))
    return "use the model as it was before ONNX Runtime optimized it; failing that, ";
  const bool is_standard = op.domain.empty() || op.domain.starts_with("ai.onnx");
  return is_standard ? "export the model without this step, or leave out what needs it with --outputs; failing that, "
                     : "";
}

/// Those that differ only in the names that they quote are one kind.
std::string kind_of(const Obstacle& obstacle) {
  std::string kind = obstacle.op + obstacle.remedy;
  for (bool quoted = false; const char letter : obstacle.reason) {
    quoted ^= letter == '\'';
    if (!quoted) kind += letter;
  }
  return kind;
}

class Surveyor {
 public:
  Surveyor(const Model& model, const ModelOptions& options)
      : model_(model), options_(options), target_(find_target(options.target)) {
    const std::vector<qnn::OpPackage>& packages = options.extensions.op_packages;
    if (target_.chip == nullptr) {
      if (!packages.empty()) throw UsageError("--op-package is for an NPU target; on a CPU, give --plugin");
      return;
    }
    if (packages.empty() && !sdk_is_installed()) return;
    driver_ = qnn::open_driver();
    provided_ = driver_->register_packages(packages);
    survey_.asked_validator = true;
  }

  Survey run() && {
    const auto rehearse = [&] {
      if (const std::optional<ChatTemplate> chat = own_chat_template(model_.language, model_.name)) chat->rehearse();
      own_chat_template(model_.language, model_.name, /*has_tools=*/true);
    };
    try_out(rehearse,
            {.node = "chat_template",
             .op = "Jinja",
             .remedy = "put a mended chat_template.jinja in the model's folder, or an empty one to do without"},
            survey_.obstacles);
    for (int64_t callee = 0; const Component& component : model_.components) {
      survey_.fallbacks.emplace_back();
      for (const Obstacle& obstacle : component.obstacles) add(obstacle);
      for (const CustomOp& op : component.custom_ops) add_custom(callee++, op);
      for (Obstacle& obstacle : what_the_target_lacks(component)) {
        if (component.operators.contains(obstacle.node)) obstacle.op = component.operators.at(obstacle.node);
        add(obstacle);
      }
    }
    return std::move(survey_);
  }

 private:
  std::vector<Obstacle> what_the_target_lacks(const Component& component) const {
    if (component.is_text_tower()) return {};
    const std::string precision =
        resolve_precision(target_, precision_for(model_, component, options_), component.is_staged());
    if (component.is_staged()) return survey_stages(model_, target_.chip, precision, driver_.get());
    if (target_.chip == nullptr) return {};
    htp::check_supported(htp::precision_named(precision), *target_.chip);
    return htp::find_obstacles(component.graph(), htp::precision_named(precision), *target_.chip, driver_.get());
  }

  void add_custom(int64_t callee, const CustomOp& op) {
    const auto provider = std::ranges::find(provided_, op.type, &qnn::PackagedOp::type);
    if (provider != provided_.end()) survey_.packaged[callee] = {provider->package, op};
    const bool npu_lacks_it = target_.chip != nullptr && provider == provided_.end();
    if (target_.bare_metal) {
      add({op.node, qualified_name(op), "hexport lacks this operator, and firmware cannot load a plug-in",
           "express it in standard operators, or cut the model before it with --outputs"});
    } else if (model_.plugins->find(op) == nullptr) {
      std::string remedy =
          first_remedy_for(op) +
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

  const Model& model_;
  const ModelOptions& options_;
  Target target_;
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

void try_out(const std::function<void()>& job, Obstacle obstacle, std::vector<Obstacle>& obstacles) {
  try {
    job();
  } catch (const Failure& failure) {
    const std::string_view message = failure.what();
    const size_t end = message.find("\n  ");
    obstacle.reason = message.substr(0, end);
    if (end != std::string_view::npos) obstacle.remedy = message.substr(end + 3);
    obstacles.push_back(std::move(obstacle));
  }
}

std::string precision_for(const Model& model, const Component& component, const ModelOptions& options) {
  if (component.is_text_tower() && find_target(options.target).chip != nullptr) return "auto";
  if (!model.vision || component.is_staged()) return lower_case(options.precision);
  const std::string beside = resolve_precision(find_target(options.target), options.precision, /*staged=*/true);
  return beside == "int4" ? "int8" : beside == "w4a16" ? "w8a16" : beside;
}

Survey survey(const Model& model, const ModelOptions& options) { return Surveyor(model, options).run(); }

std::string describe_obstacles(const std::string& model, const std::vector<Obstacle>& obstacles) {
  std::string text = fmt::format("{} has {}:", model, counted(obstacles.size(), "obstacle"));
  constexpr size_t kNamed = 3;
  std::map<std::string, std::vector<std::string>> nodes;
  std::vector<std::string> operators;
  std::vector<const Obstacle*> firsts;
  for (const Obstacle& each : obstacles) {
    std::vector<std::string>& named = nodes[kind_of(each)];
    if (named.empty()) firsts.push_back(&each), operators.push_back(each.op);
    named.push_back(each.node);
  }
  std::ranges::stable_sort(firsts, {}, [&](const Obstacle* each) { return std::ranges::find(operators, each->op); });
  for (const Obstacle* first : firsts) {
    std::vector<std::string>& named = nodes[kind_of(*first)];
    const std::string more = named.size() > kNamed ? fmt::format(" and {} more", named.size() - kNamed) : "";
    named.resize(std::min(named.size(), kNamed));
    text +=
        fmt::format("\n  {} '{}'{}: {}\n    {}", first->op, join(named, "', '"), more, first->reason, first->remedy);
  }
  return text;
}

}  // namespace hexport
