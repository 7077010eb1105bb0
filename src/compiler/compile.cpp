#include "compiler/compile.h"

#include "compiler/input_file.h"
#include "compiler/npu_build.h"
#include "compiler/survey.h"
#include "compiler/target.h"
#include "engine/session.h"
#include "kernels/kernels.h"
#include "platform/cpu.h"
#include "qnn/sdk.h"
#include "support/failure.h"
#include "targets/cpu/lower.h"

namespace hexport {
namespace {

constexpr double kLongestDefaultEmulation = 120;  // Seconds.
constexpr size_t kCpuCheckInputs = 8;             // Enough for a mean; `--calibrate` may name thousands.
constexpr double kWarningCosine = 0.99;           // Below it, a head trained on float features starts to suffer.

Signature signature_of(const SourceModel& model) {
  Signature signature{.preprocessing = model.preprocessing};
  for (const NodeId id : model.graph.inputs()) signature.inputs.push_back({model.graph[id].name, model.graph[id].type});
  return signature;
}

class Compilation {
 public:
  Compilation(const CompileOptions& options, Reporter& reporter)
      : options_(options),
        reporter_(reporter),
        target_(find_target(options.target)),
        precision_(resolve_precision(target_, options.precision)),
        pool_(options.threads > 0 ? options.threads : available_cores()),
        machine_{&kernels_for(best_isa()), &pool_} {
    if (target_.chip != nullptr)
      npu_.emplace(*target_.chip, precision_, options.vtcm_megabytes, options.optimization_level);
    if (options.min_cosine && (options.calibration.empty() || (npu_ && options.emulate == 0))) {
      throw UsageError("--min-cosine needs inputs to check with: give --calibrate, and not --emulate 0");
    }
  }

  CompileReport run() {
    const std::vector<Path> files = list_input_files(options_.calibration);
    OutputFile output(options_.output);
    take_in();
    if (files.empty() && npu_ && npu_->needs_calibration()) {
      fail("{} needs sample inputs to choose its ranges\n  add --calibrate with a folder of a few dozen typical photos",
           precision_);
    }
    std::vector<Dataset> data;
    data.reserve(intake_->models.size());
    for (const SourceModel& model : intake_->models) data.push_back(dataset_of(files, signature_of(model)));
    write_bundle(build(data), output);

    CompileReport report{BundleFile(output.contents(), options_.output.string()), data[0].size};
    for (uint32_t entry = 0; entry < intake_->models.size(); ++entry) {
      report.checks.push_back(check(report.bundle, entry, data[entry]));
      judge(report.checks.back());
    }
    output.commit();
    return report;
  }

 private:
  void take_in() {
    intake_.emplace(options_, reporter_);
    survey_ = survey(*intake_, options_);
    if (!survey_.obstacles.empty()) throw Obstructed(options_.model, survey_.obstacles);
    machine_.call = std::bind_front(&Intake::call, &*intake_);
    if (npu_) npu_->use_packages(options_.extensions.op_packages, survey_.packaged);
  }

  BundleContents build(const std::vector<Dataset>& data) {
    const SourceModel& first = intake_->models.front();
    BundleContents contents{.custom_ops = intake_->custom_ops,
                            .labels = first.labels,
                            .target = target_.name,
                            .precision = precision_,
                            .model = first.name,
                            .revision = first.revision,
                            .architecture = first.architecture,
                            .float_bytes = first.float_bytes};
    for (size_t index = 0; index < intake_->models.size(); ++index) {
      const SourceModel& model = intake_->models[index];
      const std::optional<Preprocessing>& steps = model.preprocessing;
      BundleEntry entry{.name = steps ? fmt::format("{}x{}", steps->width, steps->height) : "main",
                        .preprocessing = steps,
                        .grids = model.grids,
                        .fallbacks = survey_.fallbacks[index]};
      if (npu_) {
        npu_->build(model.graph, data[index], machine_, reporter_, entry, contents);
      } else {
        entry.program = cpu::lower(model.graph, precision_ == "f32" ? cpu::Precision::kF32 : cpu::Precision::kInt8);
      }
      contents.entries.push_back(std::move(entry));
    }
    return contents;
  }

  EntryCheck plan_check(const SourceModel& model, const Dataset& data) const {
    if (!npu_) {
      return {.inputs = std::min(data.size, kCpuCheckInputs),
              .how = "measured",
              .skipped = data.size == 0 ? "--calibrate gave no inputs to compare on" : ""};
    }
    EntryCheck check{.how = qnn::kEmulated ? "emulated" : "measured", .on_noise = data.size == 0};
    const double seconds = emulator_seconds(model.graph);
    if (options_.emulate == 0) {
      check.skipped = "--emulate 0 turned the emulator off";
    } else if (!options_.emulate && !options_.min_cosine && qnn::kEmulated && seconds > kLongestDefaultEmulation) {
      check.skipped =
          fmt::format("the emulator would take about {:.0f} minutes; --emulate 1 runs it anyway", seconds / 60);
    } else {
      check.inputs = std::clamp<size_t>(data.size, 1, options_.emulate.value_or(1));
    }
    return check;
  }

  EntryCheck check(const BundleFile& bundle, uint32_t entry, const Dataset& data) {
    const SourceModel& model = intake_->models[entry];
    EntryCheck check = plan_check(model, data);
    check.entry = bundle.entry(entry).name()->str();
    Session session(bundle, entry, options_.threads, options_.extensions);  // Even with nothing to run, it must load.
    Comparison comparison(model);
    const char* job = check.how == "emulated" ? "checking on the emulator" : "checking";
    for (size_t index = 0; index < check.inputs; ++index) {
      reporter_.progress(job, index, check.inputs, Reporter::Unit::kItems);
      const std::vector<Tensor> inputs = check.on_noise ? noise_for(signature_of(model)) : data.load(index);
      comparison.add(session.run(inputs), interpret(model.graph, inputs, machine_));
    }
    reporter_.progress(job, check.inputs, check.inputs, Reporter::Unit::kItems);
    check.agreements = comparison.agreements();
    return check;
  }

  void judge(const EntryCheck& check) const {
    if (check.agreements.empty()) return;
    const Agreement& worst = *std::ranges::min_element(check.agreements, {}, &Agreement::cosine);
    const double bar = options_.min_cosine.value_or(kWarningCosine);
    if (worst.cosine >= bar) return;
    const std::string message =
        fmt::format("{} has a cosine of {:.4f} with the float model ({}), below {}\n  try a wider --precision than {}",
                    worst.label(), worst.cosine, check.how, bar, precision_);
    if (options_.min_cosine) throw Failure(message);
    reporter_.warn(message);
  }

  const CompileOptions& options_;
  Reporter& reporter_;
  Target target_;
  std::string precision_;
  ThreadPool pool_;
  Machine machine_;
  std::optional<NpuBuild> npu_;
  std::optional<Intake> intake_;
  Survey survey_;
};

}  // namespace

CompileReport compile(const CompileOptions& options, Reporter& reporter) {
  return Compilation(options, reporter).run();
}

}  // namespace hexport
