#include "api/answers/describe_bundle.h"
#include "api/jobs/describe/describe.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

/// What `verify` found, as JSON, as text, and as the facts that head the report.
class Findings {
 public:
  explicit Findings(const VerifyReport& found) : answer{.text = found.title + "\n"}, found_(found) {
    const std::string& where = found.backend.describe(answer.json);
    if (found.divergence) {
      const char* how = found.backend.name == "sim" ? "simulated" : found.backend.emulated ? "emulated" : "measured";
      answer.json.update(describe_check({.how = how, .divergence = found.divergence}, "accuracy", "", answer));
    } else {
      fact("ran", fmt::format("{} on {}", counted(found.samples.size(), "input"), where));
      add_bundle(found.bundle, found.entry);
      if (found.backend.name == "cpu")
        fact("latency", fmt::format("{:.1f} ms, the fastest run measured here", found.fastest_ms));
      add_score();
    }
    add_layers();
  }

  Answer answer;
  report::Facts facts;

 private:
  void fact(const std::string& name, const std::string& value) {
    answer.row(name, value);
    facts.emplace_back(name, value);
  }

  void add_bundle(const BundleFile& file, uint32_t entry) {
    const Json bundle = describe_bundle(file).json;
    const auto size = [&](const char* key) { return format_size(bundle[key].get<uint64_t>()); };
    fact("compiled", fmt::format("for {} in {}", file->target()->str(), precision_of(file, entry)));
    if (!found_.rewrites.empty()) fact("rewrites", join(found_.rewrites));
    fact("size", fmt::format("{} in float, {} compiled", size("float_bytes"), size("device_bytes")));
    if (const Json estimate = estimate_of(file, entry); !estimate.is_null()) {
      answer.json["estimate"] = estimate;
      fact("latency",
           fmt::format("{:.2f} ms, estimated by Qualcomm's compiler", estimate["microseconds"].get<double>() / 1000));
    }
  }

  void add_score() {
    answer.json.update(to_json(found_.score));
    for (size_t index = 0; index < found_.score.agreements.size(); ++index) {
      const Agreement& agreement = found_.score.agreements[index];
      answer.row("cosine", fmt::format("{:.5f} {}; first percentile {:.5f}", agreement.cosine, agreement.label(),
                                       agreement.first_percentile));
      answer.json["cosines"][index]["worst"] = worst_of(agreement);
    }
    for (const OutputError& error : found_.score.errors) fact("error", describe_error(error));
    if (found_.score.top1)
      fact("top-1", fmt::format("{:.1f}% of the answers are the float model's", 100 * *found_.score.top1));
    for (const auto& [name, finding] : describe_task_score(found_.score.task)) fact(name, finding);
    if (found_.same_matches) {
      answer.json["top1_agreement"] = *found_.same_matches;
      fact("top-1",
           fmt::format("{:.1f}% of the photos match the text that they do in float", 100 * *found_.same_matches));
    }
    if (found_.accuracy) add_accuracy();
  }

  void add_accuracy() {
    const auto to_json = [](Both<double> both) { return Json{{"float", both.expected}, {"compiled", both.actual}}; };
    const auto in_words = [](Both<double> both) {
      return fmt::format("{:.1f}%, against {:.1f}% in float", 100 * both.actual, 100 * both.expected);
    };
    const Task task = found_.bundle.task();
    answer.json[task == Task::kDetect    ? "map"
                : task == Task::kSegment ? "iou"
                                         : "accuracy"] = to_json(*found_.accuracy);
    fact(task == Task::kDetect ? "mAP" : task == Task::kSegment ? "mean IoU" : "accuracy", in_words(*found_.accuracy));
    for (const auto& [label, overlap] : found_.class_overlaps) {
      answer.json["iou"]["classes"].emplace_back(to_json(overlap))["label"] = label;
      fact("", fmt::format("{}: {}", label, in_words(overlap)));
    }
  }

  void add_layers() {
    const LayerError* departure = first_departure(found_.layers);
    answer.json["first_departure"] = departure != nullptr ? Json(departure->name) : Json();
    if (!found_.layers.empty())
      fact("departs", departure != nullptr
                          ? fmt::format("first at {}, by {:.3g}% of its own", departure->name, 100 * departure->own)
                          : "at none of its " + counted(found_.layers.size(), "layer"));
    if (found_.backend.name == "htp") fact("layers", "are the simulator's, as the NPU does not show its own");
    answer.json["layers"] = Json::array();
    for (const LayerError& layer : found_.layers) {
      answer.json["layers"].push_back({{"name", layer.name},
                                       {"own_error", layer.own},
                                       {"accumulated_error", layer.accumulated},
                                       {"min", layer.values.low},
                                       {"max", layer.values.high}});
    }
  }

  Json worst_of(const Agreement& agreement) {
    const auto grid = found_.grids.find(agreement.output);
    const bool patches = grid != found_.grids.end() && agreement.part != "class";
    Json list;
    for (const auto& [sample, row, cosine] : agreement.worst_rows) {
      Json& item = list.emplace_back(Json{{"input", found_.samples[sample]}, {"cosine", cosine}});
      if (!patches) continue;
      item.update({{"row", row / grid->second.columns}, {"column", row % grid->second.columns}});
      if (grid->first != found_.score.agreements[0].output) continue;
      answer.row("", fmt::format("{:.5f} at row {}, column {} of {}", cosine, row / grid->second.columns,
                                 row % grid->second.columns, found_.samples[sample]));
    }
    return list;
  }

  const VerifyReport& found_;
};

}  // namespace

report::Facts facts_of(const VerifyReport& report) { return Findings(report).facts; }

Answer describe(const VerifyReport& report) {
  Answer answer = Findings(report).answer;
  if (!report.page.empty()) {
    answer.json["report"] = report.page;
    answer.row("report", report.page.string());
  }
  if (report.failure) {
    answer.failed = true;
    answer.json["error"] = *report.failure;
    answer.row("failed", *report.failure);
  }
  return answer;
}

}  // namespace hexport::api
