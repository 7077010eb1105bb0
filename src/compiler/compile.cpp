#include "compiler/compile.h"

#include "compiler/input_file.h"
#include "compiler/npu_build.h"
#include "compiler/target.h"
#include "engine/session.h"
#include "kernels/kernels.h"
#include "passes/simplify.h"
#include "platform/cpu.h"
#include "qnn/sdk.h"
#include "support/failure.h"
#include "support/text.h"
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

void refuse_obstacles(const std::string& model, const std::vector<Obstacle>& obstacles) {
  std::string list;
  for (const Obstacle& obstacle : obstacles)
    list += fmt::format("\n  {} '{}': {}\n    {}", obstacle.op, obstacle.node, obstacle.reason, obstacle.remedy);
  if (!list.empty()) fail("{} has {}:{}", model, counted(obstacles.size(), "obstacle"), list);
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
    if (options.calibration.empty() && npu_ && npu_->needs_calibration()) {
      fail("{} needs sample inputs to choose its ranges\n  add --calibrate with a folder of a few dozen typical photos",
           precision_);
    }
    if (options.min_cosine && (options.calibration.empty() || (npu_ && options.emulate == 0))) {
      throw UsageError("--min-cosine needs inputs to check with: give --calibrate, and not --emulate 0");
    }
  }

  CompileReport run() {
    const std::vector<Path> files = list_input_files(options_.calibration);
    OutputFile output(options_.output);
    import_models();
    std::vector<Dataset> data;
    data.reserve(models_.size());
    for (const SourceModel& model : models_) data.push_back(dataset_of(files, signature_of(model)));
    write_bundle(build(data), output);

    CompileReport report{BundleFile(output.contents(), options_.output.string()), data[0].size};
    for (uint32_t entry = 0; entry < models_.size(); ++entry) {
      report.checks.push_back(check(report.bundle, entry, data[entry]));
      judge(report.checks.back());
    }
    output.commit();
    return report;
  }

 private:
  void import_models() {
    std::vector<std::optional<ImageSize>> sizes;
    for (const ImageSize size : options_.sizes) {
      if (std::ranges::count(sizes, size) == 0) sizes.emplace_back(size);
    }
    if (sizes.empty()) sizes.emplace_back();
    for (const std::optional<ImageSize>& size : sizes) {
      ImportOptions import = options_.import;
      import.size = size;
      models_.push_back(import_model(options_.model, import, reporter_));
      refuse_obstacles(models_.back().name, models_.back().obstacles);
      simplify(models_.back().graph);
    }
  }

  BundleContents build(const std::vector<Dataset>& data) {
    const SourceModel& first = models_.front();
    BundleContents contents{.labels = first.labels,
                            .target = target_.name,
                            .precision = precision_,
                            .model = first.name,
                            .revision = first.revision,
                            .architecture = first.architecture,
                            .float_bytes = first.float_bytes};
    for (size_t index = 0; index < models_.size(); ++index) {
      const SourceModel& model = models_[index];
      const std::optional<Preprocessing>& steps = model.preprocessing;
      BundleEntry entry{.name = steps ? fmt::format("{}x{}", steps->width, steps->height) : "main",
                        .preprocessing = steps,
                        .grids = model.grids};
      if (npu_) {
        npu_->build(model.graph, data[index], machine_, reporter_, entry, contents.callees);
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
    const SourceModel& model = models_[entry];
    EntryCheck check = plan_check(model, data);
    check.entry = bundle.entry(entry).name()->str();
    Session session(bundle, entry, options_.threads);  // Even with nothing to run, it must load.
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
  std::vector<SourceModel> models_;
};

}  // namespace

CompileReport compile(const CompileOptions& options, Reporter& reporter) {
  return Compilation(options, reporter).run();
}

}  // namespace hexport
