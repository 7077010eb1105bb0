#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/describe_bundle.h"
#include "support/text.h"

namespace hexport::cli {
namespace {

Json describe_check(const EntryCheck& check, bool name_entry, Answer& answer) {
  const std::string entry = name_entry ? check.entry + ": " : "";
  if (check.inputs == 0) {
    answer.row("check", entry + "not run: " + check.skipped);
    return {{"inputs", 0}, {"skipped", check.skipped}};
  }
  Json json = {{"inputs", check.inputs}, {"how", check.how}};
  answer.row("check", fmt::format("{}cosine with the float model, {} on {}", entry, check.how,
                                  check.on_noise ? "noise" : counted(check.inputs, "calibration input")));
  for (const Agreement& agreement : check.agreements) {
    json["cosines"].push_back({{"output", agreement.output}, {"part", agreement.part}, {"cosine", agreement.cosine}});
    answer.row("", fmt::format("{:.5f} {}", agreement.cosine, agreement.label()));
  }
  return json;
}

}  // namespace

Answer compile_command(const CompileOptions& options, Reporter& reporter) {
  const CompileReport report = compile(options, reporter);
  Answer answer = describe_bundle(report.bundle);
  answer.json["calibration_inputs"] = report.calibration_inputs;
  for (size_t entry = 0; entry < report.checks.size(); ++entry) {
    answer.json["entries"][entry]["check"] = describe_check(report.checks[entry], report.checks.size() > 1, answer);
  }
  answer.json["check"] = Json(answer.json["entries"][0]["check"]);
  return answer;
}

}  // namespace hexport::cli
