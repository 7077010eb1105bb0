#include "api/jobs/compile_decoder.h"

#include "api/jobs/encoder_compiler.h"
#include "api/jobs/survey_decoder.h"
#include "compiler/decoder/float_decoder.h"
#include "compiler/decoder/stages.h"
#include "compiler/pipeline/decoder/audit_stages.h"
#include "compiler/pipeline/decoder/build_for_cpu.h"
#include "compiler/pipeline/decoder/calibration.h"
#include "compiler/pipeline/decoder/decoder_bundle.h"
#include "compiler/pipeline/decoder/host_decoder.h"
#include "compiler/pipeline/decoder/npu_contexts.h"
#include "compiler/pipeline/decoder/quantize_for_npu.h"
#include "compiler/simulator/simulated_decoder.h"
#include "compiler/targets/htp/decoder/join_stages.h"
#include "models/import/decoder/merge_adapter.h"
#include "runtime/qnn/sdk.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

constexpr int64_t kUsualContext = 2048;
constexpr uint64_t kUsualPartMegabytes = 1800;  // A context may hold 2 GiB, which includes the graphs' code.

// The default gates. llama.cpp's Q4_K_M has about the first on SmolLM2, and its Q4_0 somewhat less than the second.
constexpr double kMostKl = 0.05, kMostKlIn4Bits = 0.25;

// A precision that the user chose may miss the gate, but not by this much: about half of the top tokens then differ.
constexpr double kKlOfGarbage = 1;

std::vector<int64_t> usual_variants(int64_t context) {
  // Qualcomm's compiler needs over 6 GB for a whole context of 2048, even for a model of 135 million weights.
  constexpr int64_t kMostAtOnce = 512;
  std::vector<int64_t> variants = {1, std::min<int64_t>(32, context), std::min<int64_t>(128, context)};
  if (context <= kMostAtOnce) variants.push_back(context);
  return variants;
}

class DecoderCompilation {
 public:
  DecoderCompilation(const Model& model, const CompileOptions& options, Reporter& reporter)
      : model_(model),
        options_(options),
        reporter_(reporter),
        target_(find_target(options.target)),
        context_(choose_context()),
        contents_(describe_decoder_bundle(model, target_.name, decoder_precision(options), context_)) {
    if (options.min_cosine && !model.vision)
      throw UsageError("a language model is judged by --max-kl, not --min-cosine");
    if (options.decoder.max_kl && options.calibration.empty())
      throw UsageError("--max-kl needs text to check with: give --calibrate");
    const DecoderCompileOptions& given = options.decoder;
    if (target_.chip == nullptr && (given.cache_bits || given.part_megabytes || !given.variants.empty()))
      throw UsageError("--cache-bits, --variants and --part-size are for an NPU");
    given.room.check(take_stage(model.stages()[1], 1, *machine_));
    if (target_.chip == nullptr) return;
    npu_.emplace(*target_.chip, options.vtcm_megabytes, options.optimization_level);
    plan_ = plan_contexts();
    check_chip(*target_.chip);
  }

  CompileReport run() {
    OutputFile output(options_.output);
    const DecoderData data(options_.calibration, model_, reporter_);
    std::optional<EncoderCompiler> encoder;
    if (model_.vision) {
      encoder.emplace(for_encoder(options_, contents_.precision), *model_.vision, reporter_);
      encoder->begin(data.photos, contents_);
    }
    if (contents_.precision != "f32" || data.photos.empty() || options_.decoder.max_kl)  // Else minutes for nothing.
      text_ =
          make_calibration_text(data, model_, encoder ? &encoder->sight() : nullptr, context_, *machine_, reporter_);
    target_.chip != nullptr ? build_for_npu() : build_for_cpu();
    if (encoder) encoder->end(contents_);
    write_bundle(contents_, output);
    contents_ = {.precision = contents_.precision};

    CompileReport report{{output.contents(), options_.output.string()}, {{}}};
    if (target_.chip != nullptr) {
      report.entries[0].check = check_compiled_graphs(report.bundle);
    } else {
      hold_to_gate(score(*open_decoder(report.bundle, {options_.threads}), "measured"));
    }
    if (encoder) report.entries.push_back(encoder->check(report.bundle));
    report.entries[0].calibrated_on = text_.fitting.empty() ? 0 : text_.fitting.size() * text_.fitting[0].size();
    report.entries[0].accuracy = accuracy_;
    for (Check* each : {&report.entries[0].accuracy, &report.entries[0].check})
      each->divergence = each->divergence.value_or(Divergence());
    output.commit();
    return report;
  }

 private:
  int64_t choose_context() const {
    const int64_t trained = model_.trained_context != 0 ? model_.trained_context : kMaxContext;
    const int64_t context = options_.decoder.context.value_or(std::min(kUsualContext, trained));
    if (context > trained)
      reporter_.warn(
          fmt::format("{} was trained for {} tokens, and may talk nonsense beyond them", model_.name, trained));
    return context;
  }

  void check_chip(const qnn::Chip& chip) const {
    if (options_.calibration.empty() && !model_.vision) {
      fail(
          "an NPU needs sample text to choose its ranges\n  add --calibrate with a text file of some ten thousand "
          "words");
    }
    if (chip.has_16_bit_operands()) return;
    if (options_.decoder.cache_bits == 16)
      fail("{} (HTP v{}) cannot multiply by a 16-bit cache\n  use --cache-bits 8", chip.name, chip.arch);
    if (options_.decoder.room.rank > 0)
      fail("{} (HTP v{}) cannot multiply by 16-bit adapters\n  merge one, with --lora", chip.name, chip.arch);
  }

  void build_for_cpu() {
    const Excerpts text = text_.fitting.empty() ? babble(model_.vocabulary()) : text_.fitting;
    add_cpu_entries(model_, text, options_.decoder.room, contents_, *machine_, reporter_);
  }

  ContextPlan plan_contexts() const {
    ContextPlan plan{npu_->options(), context_, options_.decoder.variants};
    plan.options.shares_weights = true;
    if (plan.variants.empty()) plan.variants = usual_variants(context_);
    std::ranges::sort(plan.variants);
    plan.variants.erase(std::unique(plan.variants.begin(), plan.variants.end()), plan.variants.end());
    if (plan.variants.front() != 1 || plan.variants.back() > context_)
      throw UsageError(fmt::format("--variants must include 1, and none may exceed the context of {}", context_));
    return plan;
  }

  void build_for_npu() {
    const qnn::Chip& chip = *target_.chip;
    const bool may_be_narrow = is_automatic() && options_.decoder.max_kl > kMostKl;
    quantize(may_be_narrow ? htp::kW4A16 : htp::precision_named(contents_.precision));
    if (may_be_narrow && accuracy_.divergence->kl > most_kl()) quantize(htp::kW8A16);
    hold_to_gate(accuracy_);

    BundleLanguageModel& kept = *contents_.language_model;
    if (options_.emulate != 0) audited_pieces_ = audit_stages(kept.stages, plan_, *npu_, *machine_, reporter_);
    kept.cache_bytes = htp::cache_bytes_per_token(kept.stages) * context_;
    kept.part_ends = plan_.part_ends =
        htp::split_stages(kept.stages, options_.decoder.part_megabytes.value_or(kUsualPartMegabytes) * 1'000'000);
    add_npu_entries(kept.stages, plan_, contents_, reporter_);
    for (const NpuCallee& callee : contents_.callees) check_architecture(callee.context, chip);
  }

  void quantize(const htp::Precision& precision) {
    BundleLanguageModel& kept = *contents_.language_model;
    const bool narrow_cache = options_.decoder.cache_bits == 8 || !target_.chip->has_16_bit_operands();
    quantize_for_npu(model_, text_.fitting, {precision, narrow_cache, options_.decoder.room}, *target_.chip, kept,
                     *machine_, reporter_);
    contents_.precision = precision.name;
    accuracy_ = score(*simulated_decoder(kept, machine_), "simulated");
    reporter_.note(fmt::format("{}: KL {:.4f}, simulated", precision.name, accuracy_.divergence->kl));
  }

  Check score(Decoder& decoder, std::string how) {
    if (text_.held_out.empty())
      return {.skipped = "--calibrate gave no text to compare on", .divergence = Divergence()};
    return {.how = std::move(how),
            .divergence = measure_divergence(decoder, *float_decoder(model_, *machine_), text_.held_out, reporter_)};
  }

  bool is_automatic() const { return lower_case(options_.precision) == "auto"; }
  bool is_strict() const { return is_automatic() || options_.decoder.max_kl; }

  double most_kl() const {
    const bool narrow = contents_.precision == htp::kW4A16.name || contents_.precision == "int4";
    return options_.decoder.max_kl.value_or(narrow ? kMostKlIn4Bits : kMostKl);
  }

  void hold_to_gate(const Check& accuracy) {
    accuracy_ = accuracy;
    if (accuracy.divergence->kl <= most_kl()) return;
    const std::string message = fmt::format(
        "in {} the KL divergence from the float model is {:.4f}, {}, which is above {}\n  try more "
        "typical text in --calibrate, a wider --precision, or a higher --max-kl",
        contents_.precision, accuracy.divergence->kl, accuracy.how, most_kl());
    if (is_strict() || !(accuracy.divergence->kl <= kKlOfGarbage)) throw Failure(message);
    reporter_.warn(message);
  }

  /// Its pieces have been checked. Unless that would take many minutes, this runs the finished bundle too.
  Check check_compiled_graphs(const BundleFile& bundle) {
    constexpr uint64_t kMostBytesByDefault = 1'000'000'000;  // Of floats. Each step then takes half a minute.
    constexpr size_t kTokens = 34;                           // A step of 32, a step of one, and the token after them.
    constexpr double kTimesSimulated = 3, kLuck = 0.02;      // A mean of so few positions is rough.
    if (options_.emulate == 0) return {.skipped = "--emulate 0 turned the emulator off"};
    Check check{.how = qnn::kEmulated ? "emulated" : "measured", .pieces = audited_pieces_};
    if (!options_.emulate && qnn::kEmulated && model_.float_bytes > kMostBytesByDefault) return check;
    Excerpts opening = {text_.held_out.front()};
    Sequence& trial = opening[0];
    if (trial.size() > kTokens) {  // Only tokens are scored, so most embeddings make way for those after them.
      size_t embedded = 0;
      std::erase_if(trial,
                    [&](const Position& position) { return position.is_embedded() && ++embedded > kTokens / 4; });
    }
    trial.resize(std::min(trial.size(), kTokens));
    const auto measure = [&](bool simulates) {
      const LoadedModel loaded = load_host_model(bundle, simulates, {options_.threads}, reporter_);
      return measure_divergence(*loaded.decoder, *float_decoder(model_, *machine_), opening, reporter_, 1);
    };
    check.divergence = measure(false);
    if (const double expected = measure(true).kl; !(check.divergence->kl <= kTimesSimulated * expected + kLuck)) {
      fail(
          "the KL divergence is {:.4f}, {}, where it should be {:.4f}\n  one of Qualcomm's kernels goes "
          "wrong on this model: try another --precision",
          check.divergence->kl, check.how, expected);
    }
    return check;
  }

  const Model& model_;
  const CompileOptions& options_;
  Reporter& reporter_;
  Target target_;
  int64_t context_;
  BundleContents contents_;
  std::optional<NpuBuild> npu_;
  ContextPlan plan_;
  std::shared_ptr<const Machine> machine_ = std::make_shared<HostMachine>(options_.threads);
  CalibrationText text_;
  Check accuracy_;
  size_t audited_pieces_ = 0;
};

}  // namespace

std::string decoder_precision(const ModelOptions& options) {
  const ImportOptions& import = options.import;
  if (!options.sizes.empty() || !import.layers.empty() || !import.head.empty() || !import.outputs.empty() ||
      !import.shapes.empty() || !import.mean.empty() || !import.std.empty() || !import.resize.empty()) {
    throw UsageError(
        fmt::format("{} is a language model, which takes none of --size, --layers, --head, --outputs, "
                    "--shape, --mean, --std and --resize\n  --context sets its length",
                    options.model));
  }
  return resolve_precision(find_target(options.target), options.precision, ModelKind::kDecoder);
}

CompileReport compile_decoder(Model model, const CompileOptions& options, Reporter& reporter) {
  const DecoderCompileOptions& given = options.decoder;
  if (std::vector<Obstacle> faults = find_faults(model); !faults.empty())
    throw Obstructed(options.model, std::move(faults));
  if (!given.adapter.empty()) merge_adapter(given.adapter, given.adapter_scale, model, reporter);
  return DecoderCompilation(model, options, reporter).run();
}

}  // namespace hexport::api
