#include "api/deploy/deploy.h"

#include "api/deploy/remote_model.h"
#include "compiler/bundle/bundle_reader.h"
#include "compiler/ir/work.h"
#include "runtime/qnn/sdk.h"
#include "runtime/sessions/output_folder.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/own_files.h"

namespace hexport::api {
namespace {

constexpr int kNpuRuns = 100, kCpuRuns = 20;  // A few seconds of a typical model on each.
constexpr double kLongestEmulation = 20;      // Seconds: one photo of DINOv2-S.

// Every CPU gives the same bits, but for a plug-in's. At 8 bits two right NPUs may each stray 0.04 from the float
// model, and in different directions, whereas a wrong kernel or layout gives far less than 0.9.
constexpr double kLeastCpuCosine = 0.9999, kLeastNpuCosine = 0.9;

bool is_timing_log(const Bytes& file) {
  return file.text().starts_with("ran ") && file.text().find(kMeanTime) != std::string_view::npos;
}

class Deployment {
 public:
  Deployment(const DeployOptions& options, Reporter& reporter)
      : options_(options), reporter_(reporter), host_(options.session), report_{file(), options.device} {
    report_.log = options.output / "timing.log";
  }

  DeployReport run(const device::Address& address) && {
    PredictOptions asked = options_.predict;
    const RemoteInputs inputs =
        pack_inputs(host_, list_run_inputs(file(), options_.inputs, options_.output, asked, reporter_));
    Predictor(file(), {}).check(asked);
    const OutputFolder folders(options_.output, inputs.names, file(),
                               {.picture = wants_picture(inputs), .native = options_.session.native.outputs});
    for (size_t index = 0; index < inputs.names.size(); ++index)
      folders.claim(inputs.names[index], [&] { return inputs.results[index]; });
    refuse_to_replace(report_.log, "a log of hexport's", is_timing_log);
    make_folder(options_.output);
    run_on_device(address, inputs);
    for (size_t index = 0; index < inputs.names.size(); ++index)
      folders.remove_stale(inputs.names[index], inputs.results[index]);
    if (options_.compare) compare(inputs.sources);
    save_log();
    return std::move(report_);
  }

 private:
  const BundleFile& file() const { return host_.file(); }
  bool emulated() const { return file().uses_npu() && system_ == device::System::kX86Linux; }
  bool wants_picture(const RemoteInputs& inputs) const { return inputs.has_photos && has_picture(file()); }

  void run_on_device(const device::Address& address, const RemoteInputs& inputs) {
    device::Device device(address, reporter_);
    system_ = device.system();
    RemoteModel model(device, file(), options_.session, inputs);
    reporter_.note("running on " + device.name());
    report_.run = model.run(runner_flags(inputs), options_.output);
    report_.run.update({{"device", device.name()}, {"sent", Json::array()}});
    for (const auto& [name, bytes] : device.workspace().sent())
      report_.run["sent"].push_back({{"name", name}, {"bytes", bytes}});
    const std::vector<std::string> names = entry_names(file());
    const auto last = std::ranges::find(names, report_.run.at("results").back().value("entry", ""));
    report_.timed_entry = last == names.end() ? 0 : last - names.begin();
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
    if (options_.predict.threshold) flags.push_back(fmt::format("--threshold={}", *options_.predict.threshold));
    // After the sign, a text that starts with a dash is no flag. The space, which is stripped, keeps it from being
    // empty.
    for (const std::string& text : options_.predict.texts) flags.push_back("--text=" + (text.empty() ? " " : text));
    if (wants_picture(inputs)) flags.emplace_back("--picture");
    return flags;
  }

  /// The host's backend to compare with.
  std::string reference_backend() const {
    if (options_.session.backend != "auto") return options_.session.backend;
    if (!file().uses_npu()) return "cpu";
    if (file().entry(report_.timed_entry).quantized() == nullptr) return "htp";
    const double products = count_multiplications(read_quantized_graph(file(), report_.timed_entry));
    const double seconds =
        products * static_cast<double>(report_.run["results"].size()) / qnn::kEmulatedProductsPerSecond;
    return qnn::kEmulated && seconds <= kLongestEmulation ? "htp" : "sim";
  }

  void compare(const std::vector<Path>& inputs) {
    const Extensions& extensions = options_.session.extensions;
    if (system_ != device::host_system() && !(extensions.plugins.empty() && extensions.op_packages.empty())) {
      return reporter_.warn("plug-ins and op packages for the device do not run on this host, so nothing is compared");
    }
    const TemporaryFolder scratch;
    RunOptions reference{options_.session, inputs, scratch.path()};
    if (inputs.empty() || !file().decoding().matches_texts()) reference.predict.texts = options_.predict.texts;
    reference.session.backend = reference_backend();
    reference.session.npu = {};  // They are the board's.
    HostSessions sessions(reference.session);
    const Json expected = run_files(sessions, reference, reporter_).json;
    const OutputDifference difference = compare_outputs(
        report_.run, expected, options_.session.native.outputs ? file().outputs(0) : std::vector<Port>());

    const double least = options_.min_cosine.value_or(file().uses_npu() ? kLeastNpuCosine : kLeastCpuCosine);
    report_.comparison = {sessions.backend(), difference, least, difference.cosine >= least};
  }

  void save_log() const {
    std::string log = describe_run(report_).text;
    if (const auto flags = qnn::to_flags(options_.session.npu); !flags.empty())
      log += fmt::format("settings: {}\n", join(flags, " "));
    for (int run = 0; const double time : report_.run.at("times_ms"))
      log += fmt::format("run {}: {:.3f} ms\n", ++run, time);
    write_file(report_.log, bytes_of(log));
  }

  const DeployOptions& options_;
  Reporter& reporter_;
  HostSessions host_;
  device::System system_{};
  DeployReport report_;
};

}  // namespace

DeployReport deploy(const DeployOptions& options, Reporter& reporter) {
  if (options.generation.has_prompt() == (!options.inputs.empty() || !options.predict.texts.empty()))
    throw UsageError("deploy needs either inputs or, for a language model, --prompt");
  if (options.generation.has_prompt()) return send_prompt(options, reporter);
  const device::Address address = device::parse_address(options.device);
  return Deployment(options, reporter).run(address);
}

}  // namespace hexport::api
