#include "apps/cli/decoder_commands.h"

#include "api/jobs/compile_decoder.h"
#include "api/jobs/read_decoder.h"
#include "apps/cli/describe_score.h"
#include "apps/cli/sessions.h"
#include "apps/runner/describe_bundle.h"
#include "compiler/pipeline/simulation.h"
#include "models/import/decoder/merge_adapter.h"
#include "support/common/failure.h"

namespace hexport::cli {
namespace {

Json describe_divergence(const DecoderCheck& check, const std::string& label, Answer& answer) {
  const Divergence& found = check.divergence;
  if (found.positions == 0 && check.pieces > 0) {
    answer.row(label, describe_pieces(check.pieces, check.how));
    return {{"positions", 0}, {"how", check.how}, {"pieces", check.pieces}};
  }
  if (found.positions == 0) {
    if (check.skipped.empty()) return {{"positions", 0}};
    answer.row(label, "not run: " + check.skipped);
    return {{"positions", 0}, {"skipped", check.skipped}};
  }
  answer.row(label, fmt::format("KL divergence {:.4f} from the float model, {} at {} positions", found.kl, check.how,
                                found.positions));
  answer.row("", fmt::format("{:.1f}% of the top tokens are the same", 100 * found.same_top_token));
  answer.row("", fmt::format("perplexity {:.2f}, against {:.2f} in float", found.perplexity, found.float_perplexity));
  Json json = {{"positions", found.positions},
               {"how", check.how},
               {"kl", found.kl},
               {"top1_agreement", found.same_top_token},
               {"perplexity", found.perplexity},
               {"float_perplexity", found.float_perplexity}};
  if (check.pieces == 0) return json;
  answer.row("", describe_pieces(check.pieces, check.how));
  json["pieces"] = check.pieces;
  return json;
}

}  // namespace

Answer compile_decoder_command(const DecoderModel& model, const CompileOptions& options, Reporter& reporter) {
  const DecoderReport report = compile_decoder(model, options, reporter);
  Answer answer = describe_bundle(report.bundle);
  answer.json["calibration_tokens"] = report.calibration_tokens;
  answer.json["accuracy"] = describe_divergence(report.accuracy, "accuracy", answer);
  answer.json["check"] = describe_divergence(report.check, "check", answer);
  if (report.encoder) {
    answer.json["encoder"]["accuracy"] = describe_check(report.encoder->accuracy, "accuracy", "encoder: ", answer);
    answer.json["encoder"]["check"] = describe_check(report.encoder->check, "check", "encoder: ", answer);
  }
  return answer;
}

Answer verify_decoder_command(const BundleFile& file, const SessionOptions& where, const VerifyOptions& options,
                              Reporter& reporter) {
  if (options.min_cosine || !options.head.empty() || !options.labels.empty() || !options.report.empty())
    throw UsageError(
        "--min-cosine, --head, --labels and --report are not for a language model\n  its gate is --max-kl");
  std::optional<DecoderModel> model = read_decoder(options.against, {}, reporter);
  const stored::LanguageModel& compiled = language_model_of(file);
  if (!model || model->vocabulary() != compiled.vocabulary())
    fail("{} is not the model of {}, which was compiled from {}", options.against, file.name(), file->model()->str());

  const flatbuffers::String* merged = compiled.merged_adapter();
  if (merged != nullptr && options.adapter.empty())
    fail("{} has the adapter {} in its weights\n  give its folder with --lora, and --lora-scale if it had one",
         file.name(), merged->string_view());
  LanguageSession session(load_on_host(where, reporter), reporter);
  if (!options.adapter.empty()) {
    merge_adapter(options.adapter, options.adapter_scale, *model, reporter);
    if (merged == nullptr) {
      session.attach(options.adapter.string(), options.adapter);
      session.use_adapter(options.adapter.string(), options.adapter_scale);
    } else if (merged->str() != model->merged_adapter) {
      reporter.warn(fmt::format("{} has the adapter {} in its weights; {} is taken to be the same", file.name(),
                                merged->string_view(), options.adapter.string()));
    }
  }
  const std::optional<Intake> encoder =
      model->vision ? std::make_optional<Intake>(ModelOptions{options.against}, reporter) : std::nullopt;
  DecoderTrial trial = options.trial;
  trial.data = options.data;
  const HostMachine machine(options.session.threads);
  const LoadedModel& loaded = session.model();
  const DecoderCheck check{
      verify_decoder(loaded, *model, encoder ? encoder->models.data() : nullptr, trial, machine, reporter),
      loaded.backend == "sim" ? "simulated"
      : loaded.emulated       ? "emulated"
                              : "measured"};

  Answer answer{.text = fmt::format("{} against {}\n", file.name(), options.against)};
  answer.json = describe_divergence(check, "accuracy", answer);
  answer.json.update({{"backend", loaded.backend}, {"emulated", loaded.emulated}});
  if (options.max_kl && !(check.divergence.kl <= *options.max_kl)) {
    answer.failed = true;
    answer.json["error"] = fmt::format("the KL divergence is {:.4f}, above {}", check.divergence.kl, *options.max_kl);
    answer.row("failed", answer.json["error"].get<std::string>());
  }
  return answer;
}

}  // namespace hexport::cli
