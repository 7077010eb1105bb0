#include "apps/cli/output_difference.h"
#include "apps/cli/remote_model.h"
#include "apps/runner/describe_bundle.h"
#include "apps/runner/describe_npu_usage.h"
#include "compiler/bundle/bundle_reader.h"
#include "compiler/ir/work.h"
#include "runtime/qnn/sdk.h"
#include "runtime/sessions/output_folder.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/own_files.h"

namespace hexport::cli {
namespace {

constexpr int kNpuRuns = 100, kCpuRuns = 20;  // A few seconds of a typical model on each.
constexpr double kLongestEmulation = 20;      // Seconds: one photo of DINOv2-S.

// Every CPU gives the same bits, but for a plug-in's. At 8 bits two right NPUs may each stray 0.04 from the float
// model, and in different directions, whereas a wrong kernel or layout gives far less than 0.9.
constexpr double kLeastCpuCosine = 0.9999, kLeastNpuCosine = 0.9;

constexpr const char* kMeanTime = "Avg Inference Time";

bool is_timing_log(const Bytes& file) {
  return file.text().starts_with("ran ") && file.text().find(kMeanTime) != std::string_view::npos;
}

class Deployment {
 public:
  Deployment(const DeployOptions& options, Reporter& reporter)
      : options_(options), reporter_(reporter), host_(options.session) {}

  Answer run(const device::Address& address) && {
    const RemoteInputs inputs =
        pack_inputs(host_, list_input_files(options_.inputs, {.results = options_.output, .reporter = &reporter_}));
    const OutputFolder folders(options_.output, inputs.sources, file(),
                               {.picture = wants_picture(inputs), .native = options_.session.native.outputs});
    for (size_t index = 0; index < inputs.sources.size(); ++index)
      folders.claim(inputs.sources[index], [&] { return inputs.results[index]; });
    refuse_to_replace(log_path(), "a log of hexport's", is_timing_log);
    make_folder(options_.output);
    run_on_device(address, inputs);
    for (size_t index = 0; index < inputs.sources.size(); ++index)
      folders.remove_stale(inputs.sources[index], inputs.results[index]);
    describe_results();
    const size_t summary = answer_.text.size();
    describe_times();
    if (file().uses_npu()) describe_remote_npu_usage(emulated(), answer_);
    if (options_.compare) compare(inputs.sources);
    save_log(answer_.text.substr(summary));
    return std::move(answer_);
  }

 private:
  const BundleFile& file() const { return host_.file(); }
  bool emulated() const { return file().uses_npu() && system_ == device::System::kX86Linux; }
  double time_of(const char* key) const { return answer_.json.at(key); }
  Path log_path() const { return options_.output / "timing.log"; }
  bool wants_picture(const RemoteInputs& inputs) const { return inputs.has_photos && pictured_output(file(), 0); }

  void run_on_device(const device::Address& address, const RemoteInputs& inputs) {
    device::Device device(address, reporter_);
    system_ = device.system();
    RemoteModel model(device, file(), options_.session, inputs);
    reporter_.note("running on " + device.name());
    answer_.json = model.run(runner_flags(inputs), options_.output);
    answer_.json.update({{"device", device.name()}, {"sent", Json::array()}});
    for (const auto& [name, bytes] : device.workspace().sent())
      answer_.json["sent"].push_back({{"name", name}, {"bytes", bytes}});
  }

  std::vector<std::string> runner_flags(const RemoteInputs& inputs) const {
    const SessionOptions& session = options_.session;
    std::vector<std::string> flags = qnn::to_flags(session.npu);
    flags.push_back(fmt::format("--runs={}", options_.runs.value_or(emulated()          ? 0
                                                                    : file().uses_npu() ? kNpuRuns
                                                                                        : kCpuRuns)));
    if (session.threads != 0) flags.push_back(fmt::format("--threads={}", session.threads));
    if (session.size) flags.push_back(fmt::format("--size={}x{}", session.size->width, session.size->height));
    if (!session.graph.empty()) flags.push_back("--graph=" + session.graph);
    if (session.native.inputs) flags.emplace_back("--native-inputs");
    if (session.native.outputs) flags.emplace_back("--native-outputs");
    if (wants_picture(inputs)) flags.emplace_back("--picture");
    return flags;
  }

  /// The entry that ran last, which is the one that was timed.
  uint32_t timed_entry() const {
    const std::vector<std::string> names = entry_names(file());
    const auto found = std::ranges::find(names, answer_.json.at("results").back().value("entry", ""));
    return found == names.end() ? 0 : found - names.begin();
  }

  void describe_results() {
    for (const Json& result : answer_.json["results"]) {
      answer_.text += result.at("input").get<std::string>() + "\n";
      for (const Json& path : result["outputs"]) answer_.row("output", path.get<std::string>());
      if (result.contains("picture")) answer_.row("picture", result["picture"].get<std::string>());
      for (const Json& top : result.value("top", Json::array())) {
        answer_.row(fmt::format("{:5.1f}%", 100 * top.at("probability").get<double>()),
                    top.at("label").get<std::string>());
      }
    }
  }

  void describe_times() {
    const Json& json = answer_.json;
    const std::string where = emulated()          ? "Qualcomm's emulator of the NPU"
                              : file().uses_npu() ? "the NPU"
                                                  : fmt::format("the CPU ({}, {})", json.value("isa", ""),
                                                                counted(json.value("threads", 1), "thread"));
    answer_.text += fmt::format("ran {} on {} of {}\n", file().name(), where, options_.device);
    answer_.text += fmt::format("{}: {:.2f} ms ({}, {})\n", kMeanTime, time_of("mean_ms"),
                                emulated() ? "emulated: this says nothing of the NPU's speed" : "measured",
                                counted(json.at("runs"), "run"));
    answer_.row("percentiles",
                fmt::format("50th {:.2f}, 90th {:.2f}, 99th {:.2f} ms; fastest {:.2f} ms", time_of("median_ms"),
                            time_of("p90_ms"), time_of("p99_ms"), time_of("min_ms")));
    answer_.row("preprocess", fmt::format("{:.2f} ms", time_of("preprocess_ms")));
    answer_.row("load",
                fmt::format("{:.2f} ms, and {:.2f} ms for the first run", time_of("load_ms"), time_of("first_run_ms")));
    describe_estimate(file(), timed_entry(), answer_);
  }

  /// The host's backend to compare with.
  std::string reference_backend() const {
    if (options_.session.backend != "auto") return options_.session.backend;
    if (!file().uses_npu()) return "cpu";
    if (file().entry(timed_entry()).quantized() == nullptr) return "htp";
    const double products = count_multiplications(read_quantized_graph(file(), timed_entry()));
    const double seconds =
        products * static_cast<double>(answer_.json["results"].size()) / qnn::kEmulatedProductsPerSecond;
    return qnn::kEmulated && seconds <= kLongestEmulation ? "htp" : "sim";
  }

  void compare(const std::vector<Path>& inputs) {
    const Extensions& extensions = options_.session.extensions;
    if (system_ != device::host_system() && !(extensions.plugins.empty() && extensions.op_packages.empty())) {
      return reporter_.warn("plug-ins and op packages for the device do not run on this host, so nothing is compared");
    }
    const TemporaryFolder scratch;
    RunOptions reference{options_.session, inputs, scratch.path()};
    reference.session.backend = reference_backend();
    reference.session.npu = {};  // They are the board's.
    Sessions sessions(reference.session);
    const Json expected = run_files(sessions, reference, reporter_).json;
    const OutputDifference difference = compare_outputs(
        answer_.json, expected, options_.session.native.outputs ? file().outputs(0) : std::vector<Port>());

    const double least = options_.min_cosine.value_or(file().uses_npu() ? kLeastNpuCosine : kLeastCpuCosine);
    answer_.failed = difference.cosine < least;
    Json& json = answer_.json["comparison"];
    answer_.row("compared",
                fmt::format("{}; this host used {}", difference.describe(), sessions.describe_backend(json)));
    json.update({{"identical", difference.identical},
                 {"cosine", difference.cosine},
                 {"max_difference", difference.largest},
                 {"passed", !answer_.failed}});
    if (!answer_.failed) return;
    answer_.text += fmt::format(
        "The device's outputs are not this host's: the cosine must reach {}.\n  `hexport doctor --device {} "
        "--self-test` checks the device\n",
        least, options_.device);
  }

  void save_log(std::string log) {
    if (const auto flags = qnn::to_flags(options_.session.npu); !flags.empty())
      log += fmt::format("settings: {}\n", join(flags, " "));
    for (int run = 0; const double time : answer_.json.at("times_ms"))
      log += fmt::format("run {}: {:.3f} ms\n", ++run, time);
    const Path path = log_path();
    write_file(path, bytes_of(log));
    answer_.json["timing_log"] = path;
    answer_.row("timing log", path.string());
  }

  const DeployOptions& options_;
  Reporter& reporter_;
  Sessions host_;
  device::System system_{};
  Answer answer_;
};

}  // namespace

Answer deploy_command(const DeployOptions& options, Reporter& reporter) {
  if (options.generation.has_prompt() == !options.inputs.empty()) {
    throw UsageError("deploy needs either inputs or, for a language model, --prompt");
  }
  if (options.generation.has_prompt()) return deploy_language_model(options, reporter);
  const device::Address address = device::parse_address(options.device);
  return Deployment(options, reporter).run(address);
}

}  // namespace hexport::cli
