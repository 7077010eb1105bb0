#include "compiler/decoder/stages.h"
#include "compiler/pipeline/build.h"
#include "compiler/pipeline/decoder/decoder_data.h"
#include "compiler/pipeline/decoder/lowering.h"
#include "compiler/simulator/rerunning_decoder.h"
#include "compiler/targets/htp/decoder/join_stages.h"
#include "core/executor/container.h"
#include "runtime/qnn/sdk.h"
#include "support/common/text.h"

namespace hexport {
namespace {

constexpr int64_t kUsualContext = 2048;

// The default gates. On a small model the usual 4-bit formats for CPUs lie between the two.
constexpr double kMostKl = 0.05, kMostKlIn4Bits = 0.25;

// A precision that the user chose may miss the gate, but not by this much: about half of the top tokens then differ.
constexpr double kKlOfGarbage = 1;

// What an NPU's mix aims at, unless --max-kl says. Other text may give a quarter more than the little that is held out.
constexpr double kAimedKl = 0.004, kAimedKlIn4Bits = 0.08;

class StagedBuild final : public Build {
 public:
  explicit StagedBuild(const Compilation& job)
      : job_(job),
        model_(job.model),
        given_(job.options.decoder),
        context_(choose_context()),
        precision_(resolve_precision(job.target, job.options.precision, /*staged=*/true)) {
    if (job.options.min_cosine && !model_.vision)
      throw UsageError("a language model is judged by --max-kl, not --min-cosine");
    if (given_.max_kl && job.data.empty()) throw UsageError("--max-kl needs text to check with: give --calibrate");
    if (!job.npu &&
        (given_.cache_bits || given_.part_megabytes || !given_.variants.empty() || !given_.contexts.empty()))
      throw UsageError("--cache-bits, --variants, --contexts and --part-size are for an NPU");
    given_.room.check(take_stage(model_.stages()[1], 1, *job.machine));
    if (!job.npu) return;
    plan_ = plan_contexts(given_, context_, *job.npu);
    check_chip(*job.target.chip);
  }

  void add_to(BundleContents& contents) override {
    const DecoderData data(job_.data, model_);
    if (precision_ != "f32" || data.photos.empty() || given_.max_kl)  // Else minutes for nothing.
      text_ = make_calibration_text(data, model_, context_, *job_.machine, job_.reporter);
    report_.calibrated_on = text_.fitting.empty() ? 0 : text_.fitting.size() * text_.fitting[0].size();
    contents.precision = precision_;
    contents.language_model = describe_language_model(model_, context_);
    contents.language_model->vision = model_.vision;
    std::vector<BundleEntry> others = std::exchange(contents.entries, {});  // A decoder's are the first.
    if (job_.npu) {
      build_for_npu(contents);
    } else {
      const Excerpts text = text_.fitting.empty() ? babble(model_.vocabulary()) : text_.fitting;
      add_cpu_entries(model_, text, given_.room, job_.options.output, contents, *job_.machine, job_.reporter);
    }
    std::ranges::move(others, std::back_inserter(contents.entries));
  }

  ComponentReport check(const BundleFile& bundle) override {
    if (job_.npu) {
      check_compiled_graphs(bundle);
    } else {
      score(*open_decoder(bundle, {job_.options.threads}), "measured");
      hold_to_gate();
    }
    return report_;
  }

 private:
  int64_t choose_context() const {
    const int64_t trained = model_.trained_context != 0 ? model_.trained_context : kMaxContext;
    const int64_t context = given_.context.value_or(std::min(kUsualContext, trained));
    if (context > trained)
      job_.reporter.warn(
          fmt::format("{} was trained for {} tokens, and may talk nonsense beyond them", model_.name, trained));
    return context;
  }

  void check_chip(const qnn::Chip& chip) const {
    if (job_.data.empty() && !model_.vision) {
      fail(
          "an NPU needs sample text to choose its ranges\n  add --calibrate with a text file of some ten thousand "
          "words");
    }
    if (chip.has_16_bit_operands()) return;
    if (given_.cache_bits == 16)
      fail("{} (HTP v{}) cannot multiply by a 16-bit cache\n  use --cache-bits 8", chip.name, chip.arch);
    if (given_.room.rank > 0)
      fail("{} (HTP v{}) cannot multiply by 16-bit adapters\n  merge one, with --lora", chip.name, chip.arch);
  }

  /// All that the quantized stages depend on, but for their mix.
  std::string spell_out_job() const {
    const auto sum_of = [](const auto& items) { return checksum(std::as_bytes(std::span(items))); };
    std::string text = fmt::format("{} {} {} {} {} {}", fingerprint_of(model_.stages()),
                                   sum_of(model_.rope.frequencies()) + model_.rope.local_theta, job_.target.name,
                                   context_, given_.room.rank, join(given_.room.modules));
    for (const Sequence& excerpt : text_.fitting) {
      for (const auto& [token, embedding] : excerpt) text += fmt::format(" {} {}", token, checksum(embedding.span()));
    }
    return text;
  }

  void build_for_npu(BundleContents& contents) {
    BundleLanguageModel& kept = *contents.language_model;
    const Checkpoints& checkpoints = checkpoints_.emplace(spell_out_job(), job_.options.output);
    const NpuDecoderJob job{model_,      text_.fitting, given_.room,  *job_.target.chip,
                            checkpoints, *job_.machine, job_.reporter};
    add_embedding_table(job, kept);
    const bool may_be_narrow = is_automatic() && given_.max_kl > kMostKl;
    search_mixes(job, may_be_narrow ? htp::kW4A16 : htp::precision_named(precision_), kept);
    if (may_be_narrow && kl() > most_kl()) search_mixes(job, htp::kW8A16, kept);
    contents.precision = precision_;
    hold_to_gate();

    choose_step_forms(kept.stages, plan_, *job_.npu, *job_.machine, job_.reporter);
    if (job_.options.emulate != 0)
      report_.check.pieces = audit_stages(kept.stages, plan_, *job_.npu, *job_.machine, job_.reporter);
    kept.cache_bytes = htp::cache_bytes_per_token(kept.stages) * context_;
    kept.part_ends = plan_.part_ends =
        htp::split_stages(kept.stages, given_.part_megabytes.value_or(usual_part_megabytes()) * 1'000'000);
    add_npu_entries(job, plan_, contents);
    for (const NpuCallee& callee : contents.callees) check_architecture(callee.context, *job_.target.chip);
  }

  /// Until it saves a part, Qualcomm's compiler holds two or three bytes of each weight for each graph. These keep that
  /// at about 6 GB.
  uint64_t usual_part_megabytes() const {
    constexpr uint64_t kInAllGraphs = 1800, kInAllGraphsOf4Bits = 1350;
    return (precision_ == htp::kW4A16.name ? kInAllGraphsOf4Bits : kInAllGraphs) / plan_.variants.size();
  }

  /// Starts from the fastest mix, and widens it for as long as it misses its aim.
  void search_mixes(const NpuDecoderJob& job, const htp::Precision& precision, BundleLanguageModel& kept) {
    constexpr int kMostAttempts = 3;
    constexpr double kMargin = 0.9;
    precision_ = precision.name;
    const double aim = given_.max_kl.value_or(precision.four_bits ? kAimedKlIn4Bits : kAimedKl);
    const bool cache_is_free = !given_.cache_bits && job.chip.has_16_bit_operands();
    // An adapter may move the keys out of the tight range that 8 bits need.
    NpuMix mix{precision, {}, cache_is_free ? given_.room.rank == 0 : given_.cache_bits != 16};
    const ErrorShares shares = attempt(job, mix, kept);
    if (kl() <= aim) return;
    if (!precision.four_bits) {
      if (cache_is_free && mix.narrow_cache) attempt(job, {precision}, kept);
      return;
    }
    const MixPlanner planner(model_, text_.fitting.front(), mix, kept, shares, kl(), cache_is_free, *job_.machine,
                             job_.reporter);
    double planned = kMargin * aim;
    for (int attempts = 0; attempts < kMostAttempts && kl() > aim; ++attempts) {
      const NpuMix wider = planner.plan(planned);
      if (wider.spelt_out() != mix.spelt_out()) attempt(job, mix = wider, kept);
      planned *= kMargin * aim / kl();
    }
  }

  ErrorShares attempt(const NpuDecoderJob& job, const NpuMix& mix, BundleLanguageModel& kept) {
    ErrorShares shares = quantize_for_npu(job, mix, kept);
    RerunningDecoder simulated(kept, job_.machine);
    score(simulated, "simulated");
    job_.reporter.note(fmt::format("{}{} and a cache of {} bits: KL {:.4f}, simulated", precision_,
                                   mix.layers.empty() ? "" : ", " + counted(mix.layers.size(), "wider layer"),
                                   kept.cache_bits, kl()));
    return shares;
  }

  double kl() const { return report_.accuracy.divergence->kl; }

  void score(Decoder& decoder, std::string how) {
    if (text_.held_out.empty()) {
      report_.accuracy.skipped = "--calibrate gave no text to compare on";
      return;
    }
    report_.accuracy.how = std::move(how);
    report_.accuracy.divergence = measure_divergence(decoder, reference_, text_.held_out, job_.reporter);
  }

  bool is_automatic() const { return lower_case(job_.options.precision) == "auto"; }
  bool is_strict() const { return is_automatic() || given_.max_kl; }

  double most_kl() const {
    const bool narrow = precision_ == htp::kW4A16.name || precision_ == "int4";
    return given_.max_kl.value_or(narrow ? kMostKlIn4Bits : kMostKl);
  }

  void hold_to_gate() const {
    const Check& accuracy = report_.accuracy;
    if (accuracy.divergence->kl <= most_kl()) return;
    const std::string message = fmt::format(
        "in {} the KL divergence from the float model is {:.4f}, {}, which is above {}\n  try more "
        "typical text in --calibrate, a wider --precision, or a higher --max-kl",
        precision_, accuracy.divergence->kl, accuracy.how, most_kl());
    if (is_strict() || !(accuracy.divergence->kl <= kKlOfGarbage)) throw Failure(message);
    job_.reporter.warn(message);
  }

  /// Its pieces have been checked. Unless that would take many minutes, this runs the finished bundle too.
  void check_compiled_graphs(const BundleFile& bundle) {
    constexpr uint64_t kMostBytesByDefault = 1'000'000'000;  // Of floats. Each step then takes half a minute.
    constexpr size_t kTokens = 34;                           // A step of 32, a step of one, and the token after them.
    constexpr double kTimesSimulated = 3, kLuck = 0.02;      // A mean of so few positions is rough.
    Check& check = report_.check;
    if (job_.options.emulate == 0) return void(check.skipped = "--emulate 0 turned the emulator off");
    check.how = qnn::kEmulated ? "emulated" : "measured";
    if (!job_.options.emulate && qnn::kEmulated && model_.float_bytes > kMostBytesByDefault) return;
    Excerpts opening = {text_.held_out.front()};
    Sequence& trial = opening[0];
    if (trial.size() > kTokens) {  // Only tokens are scored, so most embeddings make way for those after them.
      size_t embedded = 0;
      std::erase_if(trial,
                    [&](const Position& position) { return position.is_embedded() && ++embedded > kTokens / 4; });
    }
    trial.resize(std::min(trial.size(), kTokens));
    const auto measure = [&](bool simulates) {
      const LoadedModel loaded = load_host_model(bundle, simulates, {job_.options.threads}, job_.reporter);
      return measure_divergence(*loaded.decoder, reference_, opening, job_.reporter, 1);
    };
    check.divergence = measure(false);
    if (const double expected = measure(true).kl; !(check.divergence->kl <= kTimesSimulated * expected + kLuck)) {
      fail(
          "the KL divergence is {:.4f}, {}, where it should be {:.4f}\n  one of Qualcomm's kernels goes "
          "wrong on this model: try another --precision",
          check.divergence->kl, check.how, expected);
    }
  }

  const Compilation& job_;
  const Model& model_;
  const DecoderCompileOptions& given_;
  int64_t context_;
  std::string precision_;
  RerunningDecoder reference_{model_, *job_.machine};
  htp::ContextPlan plan_;
  std::optional<Checkpoints> checkpoints_;
  CalibrationText text_;
  ComponentReport report_{{.divergence = Divergence()}, {.divergence = Divergence()}};
};

}  // namespace

std::unique_ptr<Build> build_by_stage(const Compilation& job, size_t /*component*/) {
  return std::make_unique<StagedBuild>(job);
}

}  // namespace hexport
