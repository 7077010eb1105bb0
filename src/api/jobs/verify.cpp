#include "api/jobs/verify.h"

#include "api/jobs/describe/describe.h"
#include "api/jobs/host_sessions.h"
#include "api/jobs/read_decoder.h"
#include "models/fetch/shared_files.h"
#include "models/import/decoder/merge_adapter.h"
#include "models/import/head.h"
#include "runtime/qnn/sdk.h"
#include "support/platform/own_files.h"

namespace hexport::api {
namespace {

/// The bundle's own inputs and outputs say how the model was imported.
ModelOptions options_like(const BundleFile& file, uint32_t entry, const VerifyOptions& request) {
  ModelOptions options{
      .model = request.against, .import = {.head = request.head}, .extensions = request.session.extensions};
  const Signature signature = file.signature(entry);
  for (const Port& output : file.outputs(entry)) options.import.outputs.push_back(output.name);
  if (is_file(request.against)) {
    for (const auto& [name, type] : signature.inputs) {
      if (type.rank() > 0) options.import.shapes[name] = type.shape;
    }
    return options;
  }
  if (const Shape& pixels = signature.inputs.at(0).type.shape; pixels.rank() == 4) {
    options.sizes = {{static_cast<int>(pixels[3]), static_cast<int>(pixels[2])}};
  }
  if (!request.head.empty()) return options;
  for (const Port& output : file.outputs(entry)) add_layer_of(output.name, options.import);
  return options;
}

Intake intake_like(const BundleFile& file, uint32_t entry, const VerifyOptions& request, Reporter& reporter) {
  try {
    return {options_like(file, entry, request), reporter};
  } catch (const UsageError& mismatch) {
    fail("{} does not match {}: {}\n  it was compiled from {}; if that was with a --head, give it here too",
         file.name(), request.against, mismatch.what(), file->model()->str());
  }
}

VerifyReport verify_language_model(const BundleFile& file, const SessionOptions& where, const VerifyOptions& options,
                                   Reporter& reporter) {
  if (options.min_cosine || !options.head.empty() || !options.labels.empty() || !options.report.empty())
    throw UsageError(
        "--min-cosine, --head, --labels and --report are not for a language model\n  its gate is --max-kl");
  std::optional<Model> model = read_decoder(options.against, {}, reporter);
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
  const HostMachine machine(options.session.threads);
  const LoadedModel& loaded = session.model();
  const Divergence found = verify_decoder(loaded, *model, encoder ? encoder->models.data() : nullptr, options.data,
                                          options.trial, machine, reporter);
  VerifyReport report{{.divergence = found},
                      file,
                      0,
                      fmt::format("{} against {}", file.name(), options.against),
                      {loaded.backend, loaded.emulated}};
  if (options.max_kl && !(found.kl <= *options.max_kl))
    report.failure = fmt::format("the KL divergence is {:.4f}, above {}", found.kl, *options.max_kl);
  return report;
}

}  // namespace

VerifyReport verify(const VerifyOptions& options, Reporter& reporter) {
  const BundleFile file(options.session.bundle);
  SessionOptions where = options.session;  // On a host the emulator would take hours.
  if (where.backend == "auto" && qnn::kEmulated && file.uses_npu()) where.backend = "sim";
  if (is_language_model(file)) return verify_language_model(file, where, options, reporter);
  if (options.max_kl || !options.adapter.empty()) throw UsageError("--max-kl and --lora are for language models");
  HostSessions sessions(where);
  const uint32_t entry = sessions.default_entry();
  std::optional<OutputFile> page;
  refuse_to_overwrite(options.report, {where.bundle, options.against, options.head, options.labels});
  refuse_to_overwrite(options.report, paths_of(options.data));
  refuse_to_replace(options.report, "a report of hexport's", report::is_page);
  if (!options.report.empty()) page.emplace(options.report);

  double fastest = HUGE_VAL;
  const auto run = [&](const std::vector<Tensor>& inputs) {
    const Stopwatch stopwatch;
    std::vector<Tensor> outputs = sessions.run(entry, inputs);
    fastest = std::min(fastest, stopwatch.milliseconds());
    return outputs;
  };
  Intake intake = intake_like(file, entry, options, reporter);
  const VerifyRequest request{options.data, options.labels, where.extensions, where.threads};
  VerifyReport report{verify_entry(file, entry, intake.models.front(), run, request, reporter),
                      file,
                      entry,
                      fmt::format("{} against {}", where.bundle.filename().string(), options.against),
                      sessions.backend(),
                      fastest,
                      {},
                      options.report};
  if (page) {
    page->write(bytes_of(report::page_of(report.title, facts_of(report), report)));
    page->commit();
  }
  const Score& score = report.score;
  const bool finite = score.worst_error() == nullptr || std::isfinite(score.worst_error()->part.error);
  report.failure = (options.min_cosine ? Gate::at(*options.min_cosine) : report.usual_gate).shortfall(score);
  if (report.failure && finite && !options.min_cosine) reporter.warn(*std::exchange(report.failure, std::nullopt));
  return report;
}

}  // namespace hexport::api
