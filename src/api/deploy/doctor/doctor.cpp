#include "api/deploy/doctor/doctor.h"

#include <charconv>
#include <sstream>

#include "api/deploy/doctor/doctor_report.h"
#include "api/deploy/doctor/self_test.h"
#include "runtime/qnn/driver.h"
#include "runtime/qnn/errors.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/cpu.h"

namespace hexport::api {
namespace {

using device::examine;
using device::Finding;
using device::System;
using Checklist = std::vector<Finding>;

constexpr uint64_t kComfortableBytes = 250'000'000;  // Qualcomm's libraries and a vision model, twice over.

bool has_failure(const Checklist& findings) {
  return std::ranges::count(findings, Finding::Verdict::kFailed, &Finding::verdict) > 0;
}

void append(Checklist& findings, const Checklist& more) { findings.insert(findings.end(), more.begin(), more.end()); }

std::string check_program(const std::vector<std::string>& command, const char* remedy) {
  try {
    const std::string version = run_to_end(command).output;
    return version.substr(0, version.find('\n'));
  } catch (const Failure& cause) {
    fail("{}\n  {}", cause.what(), remedy);
  }
}

std::string check_own_libraries() {
  qnn::open_driver()->hardware();  // The least that makes it start the library.
  return device::find_libraries(device::host_system());
}

/// What only boards need is a warning here: it is a failure once that board is named.
Checklist examine_host() {
  constexpr auto kWarning = Finding::Verdict::kWarning;
  return {
      examine("CPU",
              [] {
                return fmt::format("{}: {}, {}", cpu_name(), name_of(best_isa()), counted(available_cores(), "core"));
              }),
      examine("QNN for this host", check_own_libraries),
      examine(
          "QNN for boards", [] { return device::find_libraries(System::kArmLinux); }, kWarning),
      examine(
          "runner for boards", [] { return device::find_runner(System::kArmLinux); }, kWarning),
      examine(
          "ssh", [] { return check_program({"ssh", "-V"}, "run `sudo apt install openssh-client`"); }, kWarning),
      examine(
          "QNN for Android", [] { return device::find_libraries(System::kArmAndroid); }, kWarning),
      examine(
          "runner for Android", [] { return device::find_runner(System::kArmAndroid); }, kWarning),
      examine(
          "adb", [] { return check_program({"adb", "version"}, "only adb:// needs it: run `sudo apt install adb`"); },
          kWarning),
  };
}

std::string check_space(device::Workspace& workspace) {
  const std::optional<uint64_t> bytes = workspace.free_bytes();
  if (!bytes) return fmt::format("unknown, as `df` cannot measure {}", workspace.root());
  std::string found = fmt::format("{} in {}", format_size(*bytes), workspace.root());
  if (*bytes < kComfortableBytes) fail("only {}\n  free some space there", found);
  return found;
}

/// The connection, and all that can be told of the device without running a model there.
Checklist examine_basics(const device::Address& address, std::optional<device::Device>& device,
                         std::optional<device::Probe>& probe, Reporter& reporter) {
  Checklist findings = {
      examine("connection", [&] { return std::string(name_of(device.emplace(address, reporter).system())); })};
  if (!device) return findings;
  findings.push_back(
      examine("free space", [&] { return check_space(device->workspace()); }, Finding::Verdict::kWarning));
  findings.push_back(examine("runner", [&] {
    probe = device::probe(*device);
    return fmt::format("runs on {}: {}, {}", probe->cpu, probe->isa, counted(probe->cores, "core"));
  }));
  if (probe && !probe->has_npu()) {
    findings.push_back({"NPU", Finding::Verdict::kWarning, "there is no Snapdragon SoC", "compile with --target cpu"});
  } else {
    findings.push_back(examine("QNN to send", [&] { return device::find_libraries(device->system()); }));
    if (probe) append(findings, examine_npu(*probe));
  }
  return findings;
}

void describe_fastrpc_log(device::Workspace& workspace, Answer& answer) try {
  std::istringstream lines(workspace.fastrpc_log());
  Json& log = answer.json["fastrpc_log"] = Json::array();
  for (std::string line; std::getline(lines, line);) {
    answer.text += fmt::format("{}  {}\n", log.empty() ? "FastRPC's log ends with:\n" : "", line);
    log.push_back(line);
  }
  if (log.empty()) answer.text += "FastRPC's log has nothing that this user may read.\n";
} catch (const Failure&) {  // NOLINT(bugprone-empty-catch): a check has told of the lost connection.
}

Answer describe_findings(const Checklist& findings) {
  constexpr const char* kVerdicts[] = {"ok", "warning", "failed"};
  const auto width = std::ranges::max(findings, {}, [](const Finding& each) { return each.check.size(); }).check.size();
  Answer answer{.json = {{"ready", !has_failure(findings)}}, .failed = has_failure(findings)};
  for (const auto& [check, verdict, detail, remedy] : findings) {
    const char* word = kVerdicts[static_cast<size_t>(verdict)];
    answer.json["checks"].push_back({{"name", check}, {"status", word}, {"detail", detail}});
    if (!remedy.empty()) answer.json["checks"].back()["remedy"] = remedy;
    answer.text += fmt::format("{:<8} {:<{}}  {}\n", word, check, width, detail);
    std::istringstream lines(remedy);
    for (std::string line; std::getline(lines >> std::ws, line);)
      answer.text += fmt::format("{:{}}{}\n", "", width + 13, line);
  }
  return answer;
}

Answer examine_device(const device::Address& address, bool run_self_test, std::optional<DoctorReport>& report,
                      Reporter& reporter) {
  std::optional<device::Device> device;
  std::optional<device::Probe> probe;
  Checklist findings = examine_basics(address, device, probe, reporter);
  const SelfTestResult tested =
      run_self_test && !has_failure(findings) ? self_test(*device, *probe, reporter) : SelfTestResult();
  const bool has_real_npu = probe && probe->has_npu() && !probe->is_emulator();
  if (has_real_npu) findings.push_back(examine_npu_files(*probe, tested.npu_has_run));
  append(findings, tested.findings);

  Answer answer = describe_findings(findings);
  if (run_self_test) answer.json["models"] = tested.models;
  if (has_real_npu && answer.failed) describe_fastrpc_log(device->workspace(), answer);
  if (report && probe) report->add_device(*device, *probe);
  if (report) report->hide(address.text, "the device");
  if (report && device) report->hide(Path(device->workspace().root()).parent_path(), "~");
  return answer;
}

Answer explain_codes(const std::string& wanted) {
  uint16_t code = 0;
  const bool is_hex = wanted.starts_with("0x");
  const char* const end = wanted.data() + wanted.size();
  if (wanted != "all" &&
      (std::from_chars(wanted.data() + (is_hex ? 2 : 0), end, code, is_hex ? 16 : 10).ptr != end || code == 0)) {
    throw UsageError(fmt::format("--explain takes a QNN error code, such as 14001, or `all`: not '{}'", wanted));
  }
  Answer answer;
  for (const auto& [number, meaning, remedy] : qnn::known_errors()) {
    if (code != 0 && code != number) continue;
    answer.json["errors"].push_back({{"code", number}, {"meaning", meaning}, {"remedy", remedy}});
    answer.text += fmt::format("{}: {}\n  {}\n", number, meaning, remedy);
  }
  if (answer.text.empty())
    fail("{} is no QNN error that hexport knows\n  `hexport doctor --explain all` lists those", code);
  return answer;
}

}  // namespace

Answer doctor(const DoctorOptions& options, Reporter& reporter) {
  if (options.explain) return explain_codes(*options.explain);
  std::optional<DoctorReport> report;
  if (!options.report.empty()) report.emplace(options.report);
  Answer answer = options.device
                      ? examine_device(device::parse_address(*options.device), options.self_test, report, reporter)
                      : describe_findings(examine_host());
  if (!report) return answer;
  report->write(answer.json);
  answer.json["report"] = options.report;
  answer.text += fmt::format("wrote {}\n", options.report.string());
  return answer;
}

}  // namespace hexport::api
