#include "api/deploy/doctor/self_test.h"

#include "api/answers/describe_bundle.h"
#include "api/deploy/doctor/sample_models.h"
#include "api/deploy/output_difference.h"
#include "api/deploy/remote_model.h"
#include "api/jobs/compile.h"
#include "runtime/qnn/sdk.h"
#include "support/arrays/npy.h"
#include "support/common/collect.h"
#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::api {
namespace {

using Flags = std::vector<std::string>;

// Against the emulator, which should give a board's very bits. At 16 bits even the simulator is ten times closer.
constexpr double kLeastSelfTestCosine = 0.9999, kLeastTimedCosine = 0.999;

constexpr const char* kReportIt = "do not rely on this; please report it, with the file that --report writes";

/// The start of a run's first output.
Json first_values(const Json& run) {
  constexpr size_t kShown = 8;
  const Tensor output = read_npy(run.at("results").at(0).at("outputs").at("y").get<Path>());
  return std::vector(output.values().begin(), output.values().begin() + kShown);
}

/// "; refused: clocks, rpc_polling", or nothing.
std::string refusals_in(const Json& run) {
  std::vector<std::string> refused;
  const Json tuning = run.value("tuning", Json::object());
  for (const auto& [name, outcome] : tuning.items()) {
    if (!outcome.at("applied")) refused.push_back(name);
  }
  return refused.empty() ? "" : "; refused: " + join(refused);
}

std::string time_in(const Json& run) {
  return fmt::format("{:.2f} ms, {}", run.at("median_ms").get<double>(), run.at("emulated") ? "emulated" : "measured");
}

std::vector<Flags> settings_to_try(uint32_t vtcm_megabytes) {
  return {{"--performance", "high-performance"},
          {"--performance", "balanced"},
          {"--performance", "power-saving"},
          {"--rpc-polling", "0", "--rpc-latency", "0"},
          {"--cpus", "0"},
          {"--plain-buffers"},
          {"--share-spill-fill", "1"},
          {"--vtcm", std::to_string(vtcm_megabytes)},
          {"--priority", "low"},
          {"--priority", "normal-high"},
          {"--priority", "high"},
          {"--profile-layers"}};
}

class SelfTest {
 public:
  SelfTest(device::Device& device, Reporter& reporter) : device_(device), reporter_(reporter) {}

  void test_cpu() {
    if (record("model for cpu", [&] { return load(smallest_model(), "cpu", 0); })) try_flags("CPU", {});
  }

  void test_npus(const qnn::Chip& chip, uint32_t vtcm_megabytes, int count) {
    const std::string target(chip.name);
    if (!record("model for " + target, [&] { return load(smallest_model(), target, vtcm_megabytes); })) return;
    const std::vector<Flags> settings = settings_to_try(vtcm_megabytes);
    for (int npu = 0; npu < count; ++npu) {
      const std::string name = fmt::format("NPU {}", npu), flag = fmt::format("--npu={}", npu);
      if (!try_flags(name, {flag})) continue;
      if (!std::exchange(result.npu_has_run, true)) check_clocks();
      for (size_t done = 0; Flags flags : settings) {
        const std::string check = name + " " + join(flags, " ");
        flags.push_back(flag);
        try_flags(check, flags);
        reporter_.progress("testing " + name, ++done, settings.size(), Reporter::Unit::kItems);
      }
    }
    if (!result.npu_has_run) return;
    record("camera", [&] { return test_stream(count); });
    for (const SampleModel& model : timed_models()) {
      record(model.name, [&] {
        load(model, target, vtcm_megabytes);
        return time_model(model);
      });
    }
  }

  SelfTestResult result;

 private:
  static constexpr int64_t kSamples = 8;  // Enough to calibrate on, and to show a buffer that keeps an earlier input.

  Path path(const std::string& name) const { return scratch_.path() / name; }
  Path new_folder() { return path(std::to_string(folders_++)); }

  /// Compiles the model, runs it on the host, and sends it.
  std::string load(const SampleModel& model, const std::string& target, uint32_t vtcm_megabytes) {
    const bool for_cpu = target == "cpu", takes_frames = model.input == smallest_model().input;
    const Path folder = new_folder();
    make_folder(folder);
    model.write(model.input, folder / "model.onnx");
    write_npy(folder / "calibration.npy", model.noise(kSamples).view());
    write_npy(folder / "noise.npy", model.noise(takes_frames ? kSamples : 1).view());

    CompileOptions options{{folder / "model.onnx", target, for_cpu ? "f32" : model.precision},
                           folder / "model.hxp",
                           {{folder / "calibration.npy"}}};
    if (takes_frames) options.import.mean = options.import.std = {0.5f, 0.5f, 0.5f};
    options.vtcm_megabytes = vtcm_megabytes;
    options.emulate = 0;
    options.min_cosine = 0;  // What is tested is the device, not the quantizer.
    Reporter quiet;
    compile(options, quiet);
    const RunOptions run{{options.output, for_cpu          ? "cpu"
                                          : qnn::kEmulated ? "htp"
                                                           : "sim"},
                         {folder / "noise.npy"},
                         new_folder()};
    HostSessions host(run.session);
    Answer expected = run_files(host, run, quiet);
    describe_estimate(host.file(), 0, expected);
    expected_ = expected.json;
    expects_host_ = true;
    const std::vector<RunInput> inputs =
        collect(list_input_files(run.inputs), [](const Path& path) { return RunInput{path}; });
    model_.emplace(device_, host.file(), run.session, pack_inputs(host, inputs));
    return "compiled and sent";
  }

  /// By the first run on an NPU.
  void check_clocks() {
    const Json clocks = expected_.value("tuning", Json::object()).value(qnn::Tuning::kClocks, Json::object());
    if (clocks.value("applied", true)) return;
    result.findings.push_back({"clocks", device::Finding::Verdict::kWarning,
                               "they cannot be set, so the times mean little: " + clocks.value("refusal", ""),
                               "a newer system image may allow it"});
  }

  std::string time_model(const SampleModel& model) {
    constexpr int kRuns = 100;
    const bool emulated = device_.system() == device::System::kX86Linux;
    const Json actual = model_->run({fmt::format("--runs={}", emulated ? 0 : kRuns)}, new_folder());
    const OutputDifference difference = compare_outputs(actual, expected_);
    const Json estimate = expected_.value("estimate", Json::object()).value("microseconds", Json());
    const Json estimate_ms = estimate.is_null() ? estimate : Json(estimate.get<double>() / 1000);
    const char* reference = qnn::kEmulated ? "emulator" : "simulator";
    result.models.push_back(
        {{"name", model.name},
         {"precision", model.precision},
         {"time", actual.at("emulated") ? "emulated" : "measured"},
         {"median_ms", actual.at("median_ms")},
         {"min_ms", actual.at("min_ms")},
         {"estimate_ms", estimate_ms},
         {"shared_buffers", actual.value("shared_buffers", false)},
         {"tuning", actual.value("tuning", Json::object())},
         {"identical", difference.identical},
         {"cosine", difference.cosine},
         {"max_difference", difference.largest},
         {"first_outputs", {{"device", first_values(actual)}, {reference, first_values(expected_)}}}});
    const std::string found = fmt::format("{} against the {}", difference.describe(), reference);
    if (difference.cosine < kLeastTimedCosine) fail("wrong outputs: {}\n  {}", found, kReportIt);
    return fmt::format("{}; {}{}", found, time_in(actual),
                       estimate.is_null() ? "" : fmt::format("; {:.2f} ms, estimated", estimate_ms.get<double>()));
  }

  bool try_flags(const std::string& check, const Flags& flags) {
    return record(check, [&] {
      const Json actual = model_->run(flags, new_folder());
      const OutputDifference difference = compare_outputs(actual, expected_);
      const std::string found =
          fmt::format("{} against {}", difference.describe(), expects_host_ ? "this host" : "the first run");
      if (expects_host_ ? difference.cosine < kLeastSelfTestCosine : !difference.identical) {
        fail("wrong outputs: {}\n  {}", found, kReportIt);
      }
      if (std::exchange(expects_host_, false)) expected_ = actual;
      return fmt::format("{}{}; {}{}", found, refusals_in(actual),
                         actual.value("shared_buffers", false) ? "shared buffers; " : "", time_in(actual));
    });
  }

  /// Frames that are spread over the NPUs, which then work at once, must get what they get from one.
  std::string test_stream(int npus) {
    const Bytes floats = smallest_model().noise(kSamples).bytes();  // As pixels, four times as many frames.
    device_.workspace().put({{"frames", floats}});
    Flags command = {"run", model_->path(), fmt::format("--stream={}", smallest_model().input[-1]), "-o", "all"};
    const Json spread = device_.ask(command, "frames");
    command.back() = "one";
    command.emplace_back("--npu=0");
    device_.ask(command, "frames");
    if (spread.at("npus") != npus) fail("it used {} of {} NPUs\n  {}", spread["npus"].get<int>(), npus, kReportIt);

    device_.workspace().fetch("all", path("all"));
    for (const Path& file : device_.workspace().fetch("one", path("one"))) {
      if (map_file(path("all") / file).text() == map_file(path("one") / file).text()) continue;
      fail("wrong outputs: {} differs from that of NPU 0 alone\n  {}", file.string(), kReportIt);
    }
    return fmt::format("{} on {}, identical against NPU 0 alone", counted(spread.at("frames"), "frame"),
                       counted(npus, "NPU"));
  }

  bool record(const std::string& check, const std::function<std::string()>& work) {
    return result.findings.emplace_back(device::examine(check, work)).verdict == device::Finding::Verdict::kOk;
  }

  device::Device& device_;
  Reporter& reporter_;
  TemporaryFolder scratch_;
  std::optional<RemoteModel> model_;
  int folders_ = 0;
  Json expected_;
  bool expects_host_ = true;
};

}  // namespace

SelfTestResult self_test(device::Device& device, const device::Probe& probe, Reporter& reporter) {
  SelfTest test(device, reporter);
  test.test_cpu();
  const qnn::NpuTraits npu = probe.npu();
  if (const qnn::Chip* chip = qnn::target_for(npu)) {
    test.test_npus(*chip, npu.vtcm_megabytes != 0 ? npu.vtcm_megabytes : chip->vtcm_megabytes, probe.npu_count());
  } else if (probe.has_npu()) {
    test.result.findings.push_back({"NPU 0", device::Finding::Verdict::kFailed,
                                    "not tested, since hexport has no target for it", "CPU bundles will run"});
  }
  return std::move(test.result);
}

}  // namespace hexport::api
