#include "compiler/pipeline/audit/audited_build.h"
#include "compiler/pipeline/build.h"
#include "compiler/pipeline/decoder/decoder_data.h"
#include "compiler/pipeline/quantize_model.h"
#include "compiler/pipeline/tuning/choices.h"
#include "compiler/pipeline/vet_batch.h"
#include "compiler/targets/cpu/lower.h"
#include "runtime/sessions/session.h"
#include "support/common/text.h"

namespace hexport {
namespace {

class WholeBuild final : public Build {
 public:
  WholeBuild(const Compilation& job, size_t index)
      : job_(job),
        network_(job.model.components[index]),
        fallbacks_(job.survey.fallbacks[index]),
        goal_{job.target, precision_for(job.model, network_, job.options), job.options.min_cosine} {
    if (job.model.task != Task::kGenerate && job.options.decoder != DecoderCompileOptions())
      throw UsageError(
          "--context, --max-kl, --cache-bits, --variants, --part-size and the --lora flags are for language models");
    if (goal_.min_cosine > 0 && job.data.empty())
      throw UsageError("--min-cosine needs inputs to check with: give --calibrate");
  }

  void add_to(BundleContents& contents) override {
    vet_batch(network_, *job_.machine);
    const std::optional<Sight> sight = float_sight(job_.model, *job_.machine);
    data_ = sight ? calibration_tiles(DecoderData(job_.data, job_.model).photos, *sight)
                  : dataset_of(job_.data, signature_of(network_));
    report_.calibrated_on = network_.batch() > 1 ? job_.data.size() : data_.size;
    BundleEntry entry{.name = name(),
                      .preprocessing = network_.preprocessing,
                      .grids = network_.grids,
                      .fallbacks = fallbacks_,
                      .precision = "f32"};
    bool mixed = false;
    if (goal_.precision == entry.precision) {
      entry.program = cpu::lower(network_.graph(), cpu::Precision::kF32);
    } else {
      data_.size == 0 ? require_data(network_, goal_) : vet_calibration_data(network_, data_, job_.reporter);
      const Referee referee(network_, data_, *job_.machine);
      Tuned tuned = quantize_model(referee, goal_, job_.npu ? &*job_.npu : nullptr, job_.reporter);
      mixed = tuned.mixed;
      fill_in(entry, std::move(tuned), referee, contents);
    }
    const bool one_precision = !mixed && (contents.entries.empty() || contents.precision == entry.precision);
    contents.precision = one_precision ? entry.precision : "mixed";
    contents.entries.push_back(std::move(entry));
  }

  ComponentReport check(const BundleFile& bundle) override {
    const std::vector<std::string> names = entry_names(bundle);
    // Even with nothing to run, it must load. For an NPU it ran as it was built.
    Session session(bundle, std::ranges::find(names, name()) - names.begin(), job_.options.threads,
                    job_.options.extensions);
    if (job_.npu) return report_;
    if (data_.size == 0) return {report_.accuracy, {.skipped = "it takes --calibrate, for inputs to compare on"}};
    const std::vector<Tensor> inputs = data_.load(data_.size - 1);
    const Expected expected = expected_of(network_, inputs, *job_.machine);
    Comparison comparison(network_);
    comparison.observe(expected);
    comparison.add(session.run(inputs), expected);
    report_.check = {comparison.score(), "measured", counted(1, "calibration input")};
    return report_;
  }

 private:
  std::string name() const {
    const std::optional<Preprocessing>& steps = network_.preprocessing;
    return steps ? fmt::format("{}x{}", steps->width, steps->height) : "main";
  }

  void fill_in(BundleEntry& entry, Tuned tuned, const Referee& referee, BundleContents& contents) {
    entry.precision = std::move(tuned.precision);
    entry.recipe = std::move(tuned.recipe);
    entry.formulation = htp::names_of(tuned.formulation);
    entry.narrowed = std::move(tuned.narrowed);
    if (referee.has_real_data()) {  // A figure from made-up inputs would mislead.
      report_.accuracy = {
          tuned.score, job_.npu ? "simulated" : "measured",
          counted(tuned.score.samples, referee.holds_some_out() ? "held-out input" : "calibration input")};
    }
    if (!job_.npu) {
      entry.program = std::move(tuned.graph);
      return;
    }
    job_.reporter.note(fmt::format("compiling for {} (HTP v{}) with Qualcomm's compiler", goal_.target.chip->name,
                                   goal_.target.chip->arch));
    entry.quantized = std::move(tuned.graph);
    entry.guards_inputs = !is_quantized(referee.model().graph());  // Its author chose what it clips.
    report_.check = build_audited(entry, contents, tuned.score, referee, goal_, *job_.npu, job_.options, job_.reporter);
  }

  const Compilation& job_;
  const Component& network_;
  const std::vector<Obstacle>& fallbacks_;
  Goal goal_;
  Dataset data_;
  ComponentReport report_;
};

}  // namespace

std::unique_ptr<Build> build_whole(const Compilation& job, size_t component) {
  return std::make_unique<WholeBuild>(job, component);
}

}  // namespace hexport
