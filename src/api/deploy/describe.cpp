#include "api/answers/describe_bundle.h"
#include "api/answers/describe_npu_usage.h"
#include "api/answers/describe_prediction.h"
#include "api/deploy/deploy.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

void describe_remote_npu_usage(bool emulated, Answer& answer) {
  const Json& json = answer.json;
  qnn::Usage usage{json.at("shared_buffers"), json.at("recoveries")};
  for (const Json& layer : json.value("layers", Json::array()))
    usage.layers.push_back({layer.at("name"), layer.at("cycles")});
  const Json tuning = json.value("tuning", Json::object());
  for (const auto& [name, outcome] : tuning.items()) usage.tuning.push_back({name, outcome.value("refusal", "")});
  Answer rows;
  describe_npu_usage(usage, emulated, rows);
  answer.text += rows.text;
}

void describe_results(Answer& answer) {
  for (const Json& result : answer.json["results"]) {
    answer.text += result.at("input").get<std::string>() + "\n";
    for (const Json& path : result["outputs"]) answer.row("output", path.get<std::string>());
    describe_result(result, answer);
  }
}

void describe_times(const DeployReport& report, bool emulated, Answer& answer) {
  const Json& json = report.run;
  const auto time_of = [&](const char* key) { return json.at(key).get<double>(); };
  const std::string where = emulated                   ? "Qualcomm's emulator of the NPU"
                            : report.bundle.uses_npu() ? "the NPU"
                                                       : fmt::format("the CPU ({}, {})", json.value("isa", ""),
                                                                     counted(json.value("threads", 1), "thread"));
  answer.text += fmt::format("ran {} on {} of {}\n", report.bundle.name(), where, report.device);
  answer.text += fmt::format("{}: {:.2f} ms ({}, {})\n", kMeanTime, time_of("mean_ms"),
                             emulated ? "emulated: this says nothing of the NPU's speed" : "measured",
                             counted(json.at("runs"), "run"));
  answer.row("percentiles", fmt::format("50th {:.2f}, 90th {:.2f}, 99th {:.2f} ms; fastest {:.2f} ms",
                                        time_of("median_ms"), time_of("p90_ms"), time_of("p99_ms"), time_of("min_ms")));
  answer.row("preprocess", fmt::format("{:.2f} ms", time_of("preprocess_ms")));
  answer.row("load",
             fmt::format("{:.2f} ms, and {:.2f} ms for the first run", time_of("load_ms"), time_of("first_run_ms")));
  describe_estimate(report.bundle, report.timed_entry, answer);
}

void describe_turns(const DeployReport& report, bool emulated, Answer& answer) {
  answer.text += fmt::format("ran {} on the {} of {}\n", report.bundle.name(),
                             emulated                   ? "emulator, whose times are no NPU's,"
                             : report.bundle.uses_npu() ? "NPU"
                                                        : "CPU",
                             answer.json["device"].get<std::string>());
  for (const Json& turn : report.run.at("turns")) {
    answer.row(emulated ? "emulated" : "measured",
               fmt::format("read at {:.2f} tokens/s, wrote {} at {:.2f}/s, stopped by {}",
                           turn.at("prefill_tokens_per_s").get<double>(), turn.at("tokens").size(),
                           turn.at("decode_tokens_per_s").get<double>(), turn.at("stop").get<std::string>()));
  }
}

void describe_comparison(const HostComparison& comparison, const std::string& device, Answer& answer) {
  Json& json = answer.json["comparison"] = {{"backend", comparison.backend.name}, {"passed", comparison.passed}};
  answer.failed = !comparison.passed;
  if (const auto* tokens = std::get_if<TokenDifference>(&comparison.difference)) {
    json.update({{"identical", tokens->same == tokens->compared}, {"same_tokens", tokens->same}});
    return answer.row("compared", fmt::format("the first {} of {} are this host's (--backend {})", tokens->same,
                                              counted(tokens->compared, "token"), comparison.backend.name));
  }
  const auto& outputs = std::get<OutputDifference>(comparison.difference);
  answer.row("compared", fmt::format("{}; this host used {}", outputs.describe(), comparison.backend.describe(json)));
  json.update({{"identical", outputs.identical}, {"cosine", outputs.cosine}, {"max_difference", outputs.largest}});
  if (comparison.passed) return;
  answer.text += fmt::format(
      "The device's outputs are not this host's: the cosine must reach {}.\n  `hexport doctor --device {} "
      "--self-test` checks the device\n",
      comparison.least_cosine, device);
}

}  // namespace

std::string replies_in(const Json& run) {
  std::string replies;
  for (const Json& turn : run.at("turns")) replies += turn.at("text").get<std::string>() + "\n";
  return replies;
}

Answer describe_run(const DeployReport& report) {
  Answer answer{.json = report.run};
  const bool emulated = report.run.value("emulated", false);
  (report.run.contains("turns") ? describe_turns : describe_times)(report, emulated, answer);
  if (report.bundle.uses_npu()) describe_remote_npu_usage(emulated, answer);
  if (report.comparison) describe_comparison(*report.comparison, report.device, answer);
  return answer;
}

Answer describe(const DeployReport& report) {
  Answer answer = describe_run(report);
  const std::string run = std::exchange(answer.text, "");
  const bool replies = report.run.contains("turns");
  if (!replies) describe_results(answer), answer.json["timing_log"] = report.log;
  answer.text += (replies ? replies_in(report.run) : "") + run;
  answer.row(replies ? "output" : "timing log", report.log.string());
  return answer;
}

}  // namespace hexport::api
