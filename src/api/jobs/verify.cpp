#include "api/jobs/verify.h"

#include "api/answers/describe_bundle.h"
#include "api/jobs/describe/describe.h"
#include "api/jobs/host_sessions.h"
#include "compiler/bundle/bundle_reader.h"
#include "compiler/ir/outputs.h"
#include "compiler/ir/tail.h"
#include "compiler/pipeline/decoder/decoder_data.h"
#include "models/import/decoder/import_decoder.h"
#include "models/import/head.h"
#include "models/intake/read_model.h"
#include "runtime/qnn/sdk.h"
#include "support/platform/file.h"
#include "support/platform/own_files.h"

namespace hexport::api {
namespace {

/// The model is imported as the bundle's was. It may be another form of that, such as a checkpoint's ONNX export, so
/// the shapes and the outputs are those of the entry itself.
ModelOptions options_like(const BundleFile& file, uint32_t entry, const VerifyOptions& request) {
  ModelOptions options{
      .model = request.against, .import = {.head = request.head}, .extensions = request.session.extensions};
  if (file.task() == Task::kGenerate) return options;
  const Signature signature = file.signature(entry);
  for (const Port& output : file.outputs(entry)) options.import.outputs.push_back(output.name);
  const Settings record = file.import_options();
  if (record.has("task")) {  // It may have added an output.
    options.import.outputs = record.get("outputs", std::vector<std::string>());
    options.import.task = file.task() == Task::kEmbed ? Task::kEmbed : Task::kTensors;
  }
  if (file->text() != nullptr && !signature.preprocessing) {
    if (!file.decoding().matches_texts()) options.import.shapes[kTextLength] = {signature.inputs.at(0).type.shape[1]};
    return options;
  }
  options.import.keeps_dynamic_rounding = precision_of(file, entry) == "f32";
  if (is_file(request.against) || (file->architecture()->string_view() == "onnx" && !is_present(request.against) &&
                                   request.against.starts_with(file->model()->string_view()))) {
    for (const auto& [name, type, varies] : signature.inputs) {
      if (type.rank() > 0) options.import.shapes[name] = type.shape;
    }
    return options;
  }
  if (const Shape& pixels = signature.inputs.at(0).type.shape; pixels.rank() == 4) {
    options.sizes = {{static_cast<int>(pixels[3]), static_cast<int>(pixels[2])}};
    if (pixels[0] > 1) options.import.batch = static_cast<int>(pixels[0]);
  }
  options.import.layers = record.get("layers", std::vector<int>());
  if (!options.import.layers.empty() || !request.head.empty()) return options;
  for (const Port& output : file.outputs(entry)) add_layer_of(output.name, options.import);  // Version 1 has no record.
  return options;
}

/// A bundle, and the model that it is said to come from. Its task decides what they are measured by.
class Verifier {
 public:
  Verifier(const BundleFile& file, const SessionOptions& where, const VerifyOptions& options, Reporter& reporter)
      : file_(file), where_(where), options_(options), reporter_(reporter), machine_(where.threads), report_{{}, file} {
    report_.title = fmt::format("{} against {}", where.bundle.filename().string(), options.against);
    if (where.size) report_.entry = entry_of_size(file, *where.size);
  }

  VerifyReport run() && {
    const bool predicts = file_.task() == Task::kGenerate;
    data_ = list_data(options_.data, {.texts = predicts || file_->text() != nullptr, .reporter = &reporter_});
    const bool has_texts = file_->text() != nullptr && std::ranges::any_of(data_, is_text_file, &Datum::path);
    if (has_texts) {
      choose_entry_for_texts();
    } else if (!predicts && !where_.size) {
      choose_entry_for_arrays();
    }
    read_source();
    if (has_texts) data_ = data_for(network(), data_, kMostTexts);
    predicts ? measure_predictions() : measure_outputs();
    try {
      report_.layers = predicts ? trace_stages(file_, model_, DecoderData(data_, model_), machine_)
                                : trace_entry(file_, report_.entry, network(), data_, machine_);
    } catch (const Failure& misfit) {
      reporter_.warn(
          fmt::format("only the outputs are compared, not the layers: {}\n  {} was compiled from {}: give that, or "
                      "compile it again",
                      misfit.what(), file_.name(), file_->model()->str()));
    }
    return std::move(report_);
  }

 private:
  static constexpr size_t kMostTexts = 512;

  /// The one that the entry was compiled from.
  const Component& network() const {
    return file_.signature(report_.entry).preprocessing ? model_.components.front() : model_.components.back();
  }

  void choose_entry_for_texts() {
    if (file_.decoding().matches_texts() && !std::ranges::all_of(data_, is_text_file, &Datum::path))
      throw UsageError(
          "photos and texts are verified apart\n  to compare which texts the photos match, give those with --text");
    const TextReader reader(file_);
    for (const Datum& datum : data_) {
      if (!is_text_file(datum.path)) continue;
      for (const std::string& text : read_texts(datum.path)) {
        report_.entry = std::max(report_.entry, InputFile(datum.path, reader(text).arrays).best_entry(file_));
        if (report_.entry + 1 == file_.entry_count()) return;
      }
    }
  }

  Both<Question> questions(HostSessions& sessions) const {
    Predictor compiled = sessions.predictor();
    Predictor source(file_, [&](uint32_t /*entry*/, const std::vector<Tensor>& inputs) {
      if (!model_.components.back().is_text_tower()) fail("{} has no tower for texts", options_.against);
      return interpret(model_.components.back().graph(), inputs, machine_);
    });
    for (Predictor* each : {&compiled, &source}) each->ask({.texts = options_.texts});
    return {source.question(), compiled.question()};
  }

  /// Of entries for several shapes, the smallest that takes them all.
  void choose_entry_for_arrays() {
    for (const Datum& datum : data_) {
      if (file_.entry_count() > 1 && datum.has_arrays())
        report_.entry = std::max(report_.entry, datum.open().best_entry(file_));
    }
  }

  void read_source() try {
    model_ = read_model(options_like(file_, report_.entry, options_), reporter_);
    Component& network = model_.components.front();
    if (network.tail && read_witnesses(file_, report_.entry).empty()) {  // Then only its outputs can be compared.
      const Graph whole = with_tail(network.graph(), *network.tail);
      const auto first = whole.outputs().begin();
      network.graph() = with_outputs(whole, {first, first + std::ssize(network.tail->outputs())});
      network.tail.reset();
    }
    machine_.call = std::bind_front(&Model::call, &model_);
  } catch (const UsageError& mismatch) {
    fail("{} does not match {}: {}\n  it was compiled from {}; if that was with a --head, give it here too",
         file_.name(), options_.against, mismatch.what(), file_->model()->str());
  }

  void measure_outputs() {
    HostSessions sessions(where_);
    const auto run = [&](const std::vector<Tensor>& inputs) {
      const Stopwatch stopwatch;
      std::vector<Tensor> outputs = sessions.run_with_witnesses(report_.entry, inputs);
      report_.fastest_ms = std::min(report_.fastest_ms, stopwatch.milliseconds());
      return outputs;
    };
    static_cast<Verification&>(report_) = compare_outputs(file_, report_.entry, network(), run, data_, options_.labels,
                                                          questions(sessions), machine_, reporter_);
    report_.backend = sessions.backend();
    const Score& score = report_.score;
    const bool finite = score.worst_error() == nullptr || std::isfinite(score.worst_error()->part.error);
    report_.failure = (options_.min_cosine ? Gate::at(*options_.min_cosine) : report_.usual_gate).shortfall(score);
    if (report_.failure && finite && !options_.min_cosine)
      reporter_.warn(*std::exchange(report_.failure, std::nullopt));
  }

  void measure_predictions() {
    const stored::LanguageModel& compiled = language_model_of(file_);
    if (model_.task != Task::kGenerate || model_.vocabulary() != compiled.vocabulary())
      fail("{} is not the model of {}, which was compiled from {}", options_.against, file_.name(),
           file_->model()->str());
    const Path& adapter = options_.adapter;
    const std::string merged = flatbuffers::GetString(compiled.merged_adapter());
    if (!merged.empty() && adapter.empty())
      fail("{} has the adapter {} in its weights\n  give its folder with --lora, and --lora-scale if it had one",
           file_.name(), merged);
    LanguageSession session(load_on_host(where_, reporter_), reporter_);
    Model adapted = model_;
    merge_adapter(adapter, options_.adapter_scale, adapted, reporter_);
    if (!merged.empty()) {
      if (merged != adapted.merged_adapter)
        reporter_.warn(fmt::format("{} has the adapter {} in its weights; {} is taken to be the same", file_.name(),
                                   merged, adapter.string()));
      model_ = adapted;
    } else if (!adapter.empty()) {
      session.attach(adapter.string(), adapter);
      session.use_adapter(adapter.string(), options_.adapter_scale);
    }
    const LoadedModel& loaded = session.model();
    report_.backend = {loaded.backend, loaded.emulated};
    report_.divergence =
        compare_predictions(loaded, adapted, DecoderData(data_, model_), options_.trial, machine_, reporter_);
    if (const double kl = report_.divergence->kl; options_.max_kl && !(kl <= *options_.max_kl))
      report_.failure = fmt::format("the KL divergence is {:.4f}, above {}", kl, *options_.max_kl);
  }

  const BundleFile& file_;
  const SessionOptions& where_;
  const VerifyOptions& options_;
  Reporter& reporter_;
  HostMachine machine_;
  Data data_;
  Model model_;
  VerifyReport report_;
};

void refuse_other_tasks_options(Task task, const VerifyOptions& options) {
  if (task != Task::kGenerate) {
    if (options.max_kl || !options.adapter.empty()) throw UsageError("--max-kl and --lora are for language models");
  } else if (options.min_cosine || !options.head.empty() || !options.labels.empty() || !options.report.empty() ||
             !options.texts.empty()) {
    throw UsageError(
        "--min-cosine, --head, --labels, --text and --report are not for a language model\n  its gate is --max-kl");
  }
}

}  // namespace

VerifyReport verify(const VerifyOptions& options, Reporter& reporter) {
  const BundleFile file(options.session.bundle);
  SessionOptions where = options.session;  // On a host the emulator would take hours.
  if (where.backend == "auto" && qnn::kEmulated && file.uses_npu()) where.backend = "sim";
  refuse_other_tasks_options(file.task(), options);
  check_backend(file, where.backend);
  std::optional<OutputFile> page;
  refuse_to_overwrite(options.report, {where.bundle, options.against, options.head, options.labels});
  refuse_to_overwrite(options.report, paths_of(options.data));
  refuse_to_replace(options.report, "a report of hexport's", report::is_page);
  if (!options.report.empty()) page.emplace(options.report);

  VerifyReport report = Verifier(file, where, options, reporter).run();
  if (!page) return report;
  page->write(bytes_of(report::page_of(report.title, facts_of(report), report)));
  page->commit();
  report.page = options.report;
  return report;
}

}  // namespace hexport::api
