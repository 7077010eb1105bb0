#include "api/jobs/entry_compiler.h"

#include "api/jobs/audited_build.h"
#include "compiler/pipeline/tuning/vet_data.h"
#include "compiler/targets/cpu/lower.h"
#include "runtime/sessions/session.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

Goal goal_of(const CompileOptions& options) {
  Goal goal{find_target(options.target), lower_case(options.precision), options.min_cosine};
  resolve_precision(goal.target, goal.precision);
  if (options.min_cosine > 0 && options.calibration.empty())
    throw UsageError("--min-cosine needs inputs to check with: give --calibrate");
  return goal;
}

std::optional<NpuBuild> npu_build_for(const Target& target, const CompileOptions& options) {
  if (target.chip == nullptr) return std::nullopt;
  return NpuBuild(*target.chip, options.vtcm_megabytes, options.optimization_level);
}

}  // namespace

EntryCompiler::EntryCompiler(const CompileOptions& options, Reporter& reporter)
    : options_(options),
      reporter_(reporter),
      goal_(goal_of(options)),
      machine_(options.threads),
      npu_(npu_build_for(goal_.target, options)),
      intake_(options, reporter),
      survey_(survey(intake_, options)) {
  if (!survey_.obstacles.empty()) throw Obstructed(options.model, survey_.obstacles);
  machine_.call = std::bind_front(&Intake::call, &intake_);
  if (npu_) npu_->use_packages(options.extensions.op_packages, survey_.packaged);
  for (Component& model : intake_.models) htp::give_calls_to_npu(model.graph(), survey_.packaged);
}

BundleContents EntryCompiler::describe() const {
  const Component& model = models().front();
  return {.custom_ops = intake_.custom_ops,
          .labels = model.labels,
          .target = goal_.target.name,
          .model = model.name,
          .revision = model.revision,
          .architecture = model.architecture,
          .float_bytes = model.float_bytes};
}

EntryReport EntryCompiler::add_entry(size_t index, const Dataset& data, BundleContents& contents) {
  const Component& model = models()[index];
  const std::optional<Preprocessing>& steps = model.preprocessing;
  BundleEntry entry{.name = steps ? fmt::format("{}x{}", steps->width, steps->height) : "main",
                    .preprocessing = steps,
                    .grids = model.grids,
                    .fallbacks = survey_.fallbacks[index],
                    .precision = "f32"};
  EntryReport report;
  bool mixed = false;
  if (goal_.precision == entry.precision) {
    entry.program = cpu::lower(model.graph(), cpu::Precision::kF32);
  } else {
    data.size == 0 ? require_data(model, goal_) : vet_calibration_data(model, data, reporter_);
    const Referee referee(model, data, machine_);
    Tuned tuned = quantize_model(referee, goal_, npu_ ? &*npu_ : nullptr, reporter_);
    mixed = tuned.mixed;
    report = fill_in(entry, std::move(tuned), referee, contents);
  }
  const bool one_precision = !mixed && (contents.entries.empty() || contents.precision == entry.precision);
  contents.precision = one_precision ? entry.precision : "mixed";
  contents.entries.push_back(std::move(entry));
  return report;
}

EntryReport EntryCompiler::fill_in(BundleEntry& entry, Tuned tuned, const Referee& referee, BundleContents& contents) {
  entry.precision = std::move(tuned.precision);
  entry.recipe = std::move(tuned.recipe);
  entry.formulation = htp::names_of(tuned.formulation);
  EntryReport report;
  if (referee.has_real_data()) {  // A figure from made-up inputs would mislead.
    report.accuracy = {tuned.score, npu_ ? "simulated" : "measured",
                       counted(tuned.score.samples, referee.holds_some_out() ? "held-out input" : "calibration input")};
  }
  if (!npu_) {
    entry.program = std::move(tuned.graph);
    return report;
  }
  reporter_.note(fmt::format("compiling for {} (HTP v{}) with Qualcomm's compiler", goal_.target.chip->name,
                             goal_.target.chip->arch));
  entry.quantized = std::move(tuned.graph);
  entry.guards_inputs = !is_quantized(referee.model().graph());  // Its author chose what it clips.
  report.check = build_audited(entry, contents, tuned.score, referee, goal_, *npu_, options_, reporter_);
  return report;
}

void EntryCompiler::check(const BundleFile& bundle, uint32_t entry, const Component& model, const Dataset& data,
                          EntryReport& report) {
  Session session(bundle, entry, options_.threads, options_.extensions);  // Even with nothing to run, it must load.
  if (npu_) return;                                                       // It ran as it was built.
  if (data.size == 0) {
    report.check.skipped = "it takes --calibrate, for inputs to compare on";
    return;
  }
  const std::vector<Tensor> inputs = data.load(data.size - 1);
  const Expected expected = expected_of(model, inputs, machine_);
  Comparison comparison(model);
  comparison.observe(expected);
  comparison.add(session.run(inputs), expected);
  report.check = {comparison.score(), "measured", counted(1, "calibration input")};
}

}  // namespace hexport::api
