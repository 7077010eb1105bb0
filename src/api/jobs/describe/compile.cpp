#include "api/answers/describe_bundle.h"
#include "api/jobs/describe/describe.h"
#include "compiler/pipeline/target.h"

namespace hexport::api {
namespace {

void describe_checks(const ComponentReport& report, const std::string& entry, Json& json, Answer& answer) {
  json["accuracy"] = describe_check(report.accuracy, "accuracy", entry, answer);
  json["check"] = describe_check(report.check, "check", entry, answer);
}

}  // namespace

Answer describe(const CheckReport& report) {
  Answer answer{{{"model", report.model},
                 {"target", report.target},
                 {"precision", report.precision},
                 {"obstacles", to_json(report.obstacles)},
                 {"fallbacks", to_json(report.fallbacks.front())},
                 {"asked_validator", report.asked_validator}}};
  answer.failed = !report.obstacles.empty();
  answer.text = answer.failed ? describe_obstacles(report.model, report.obstacles) + "\n"
                              : fmt::format("nothing stops {} from compiling for {} in {}\n", report.model,
                                            report.target, report.precision);
  describe_fallbacks(report.fallbacks.front(), answer);
  if (find_target(report.target).chip != nullptr && !sdk_is_installed())
    answer.text +=
        "Qualcomm's validator was not asked, as its libraries are missing: `hexport sdk install` gets them\n";
  return answer;
}

Answer describe(const CompileReport& report) {
  const auto& [bundle, entries] = report;
  Answer answer = describe_bundle(bundle);
  if (entries.back().accuracy.divergence) {
    answer.json["calibration_tokens"] = entries.back().calibrated_on;
    describe_checks(entries.back(), "", answer.json, answer);
    if (entries.size() > 1) describe_checks(entries.front(), "encoder: ", answer.json["encoder"], answer);
    return answer;
  }
  answer.json["calibration_samples"] = entries.front().calibrated_on;
  for (uint32_t index = 0; index < entries.size(); ++index) {
    const std::string entry = entries.size() > 1 ? bundle.entry(index).name()->str() + ": " : "";
    describe_checks(entries[index], entry, answer.json["entries"][index], answer);
  }
  for (const char* key : {"accuracy", "check"}) answer.json[key] = Json(answer.json["entries"][0][key]);
  return answer;
}

Json details_of(const std::exception& error) {
  const auto* obstructed = dynamic_cast<const Obstructed*>(&error);
  return obstructed != nullptr ? Json{{"obstacles", to_json(obstructed->obstacles)}} : Json::object();
}

}  // namespace hexport::api
