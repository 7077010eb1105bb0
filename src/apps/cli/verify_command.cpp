#include "api/report/page.h"
#include "apps/cli/decoder_commands.h"
#include "apps/cli/describe_score.h"
#include "apps/cli/sessions.h"
#include "apps/runner/describe_bundle.h"
#include "compiler/pipeline/gate.h"
#include "runtime/qnn/sdk.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/own_files.h"

namespace hexport::cli {
namespace {

/// What `verify` found, as JSON, as text, and as the facts that head the report.
class Findings {
 public:
  explicit Findings(const Verification& verification) : found_(verification) {}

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
    if (const auto& accuracy = found_.accuracy) {
      answer.json["accuracy"] = {{"float", accuracy->expected}, {"compiled", accuracy->actual}};
      fact("accuracy",
           fmt::format("{:.1f}%, against {:.1f}% in float", 100 * accuracy->actual, 100 * accuracy->expected));
    }
  }

  void add_layers() {
    const LayerError* departure = first_departure(found_.layers);
    answer.json["first_departure"] = departure != nullptr ? Json(departure->name) : Json();
    if (!found_.layers.empty())
      fact("departs", departure != nullptr
                          ? fmt::format("first at {}, by {:.3g}% of its own", departure->name, 100 * departure->own)
                          : "at none of its " + counted(found_.layers.size(), "layer"));
    if (answer.json["backend"] == "htp") fact("layers", "are the simulator's, as the NPU does not show its own");
    answer.json["layers"] = Json::array();
    for (const LayerError& layer : found_.layers) {
      answer.json["layers"].push_back({{"name", layer.name},
                                       {"own_error", layer.own},
                                       {"accumulated_error", layer.accumulated},
                                       {"min", layer.values.low},
                                       {"max", layer.values.high}});
    }
  }

  Answer answer;
  report::Facts facts;

 private:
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

  const Verification& found_;
};

}  // namespace

Answer verify_command(const VerifyOptions& options, Reporter& reporter) {
  const BundleFile file(options.session.bundle);
  SessionOptions where = options.session;  // On a host the emulator would take hours.
  if (where.backend == "auto" && qnn::kEmulated && file.uses_npu()) where.backend = "sim";
  if (is_language_model(file)) return verify_decoder_command(file, where, options, reporter);
  if (options.max_kl || !options.adapter.empty()) throw UsageError("--max-kl and --lora are for language models");
  Sessions sessions(where);
  const uint32_t entry = sessions.default_entry();
  std::optional<OutputFile> page;
  refuse_to_overwrite(options.report, {where.bundle, options.against, options.head, options.labels});
  refuse_to_overwrite(options.report, options.data);
  refuse_to_replace(options.report, "a report of hexport's", report::is_page);
  if (!options.report.empty()) page.emplace(options.report);

  std::vector<double> times;
  const auto run = [&](const std::vector<Tensor>& inputs) {
    const Stopwatch stopwatch;
    std::vector<Tensor> outputs = sessions.run(entry, inputs);
    times.push_back(stopwatch.milliseconds());
    return outputs;
  };
  const VerifyRequest request{options.against, options.head,     options.data,
                              options.labels,  where.extensions, where.threads};
  const Verification verification = verify(sessions.file(), entry, run, request, reporter);

  Findings findings(verification);
  const std::string title = fmt::format("{} against {}", where.bundle.filename().string(), options.against);
  findings.answer.text = title + "\n";
  findings.fact("ran", fmt::format("{} on {}", counted(verification.samples.size(), "input"),
                                   sessions.describe_backend(findings.answer.json)));
  findings.add_bundle(sessions.file(), entry);
  if (findings.answer.json["backend"] == "cpu")
    findings.fact("latency", fmt::format("{:.1f} ms, the fastest run measured here", std::ranges::min(times)));
  findings.add_score();
  findings.add_layers();
  if (page) {
    page->write(bytes_of(report::page_of(title, findings.facts, verification)));
    page->commit();
    findings.answer.json["report"] = options.report;
    findings.answer.row("report", options.report.string());
  }
  const Score& score = verification.score;
  const bool finite = score.worst_error() == nullptr || std::isfinite(score.worst_error()->part.error);
  const Gate gate = options.min_cosine ? Gate::at(*options.min_cosine) : verification.usual_gate;
  const std::optional<std::string> shortfall = gate.shortfall(score);
  if (shortfall && finite && !options.min_cosine) {
    reporter.warn(*shortfall);
  } else if (shortfall) {
    findings.answer.failed = true;
    findings.answer.json["error"] = *shortfall;
    findings.answer.row("failed", *shortfall);
  }
  return findings.answer;
}

}  // namespace hexport::cli
