#include "api/device/device.h"

#include <cstring>
#include <sstream>

#include "runtime/qnn/skeleton.h"
#include "support/common/failure.h"
#include "support/platform/environment.h"

namespace hexport::device {
namespace {

constexpr int kSignalled = 128;  // What a shell adds to the number of the signal that ended a program.

/// Qualcomm's library may print around the runner's object, whose braces alone stand at the start of a line.
nlohmann::ordered_json object_in(const std::string& output) {
  const size_t open = ("\n" + output).find("\n{\n"), close = output.rfind("\n}");
  if (open == std::string::npos || close == std::string::npos) return {};
  return nlohmann::ordered_json::parse(output.substr(open, close + 2 - open), nullptr, false);
}

}  // namespace

Device::Device(Address address, Reporter& reporter)
    : reporter_(reporter),
      shell_(std::move(address)),
      identity_(identify(shell_)),
      workspace_(shell_, identity_.root, reporter) {
  if (environment("HEXPORT_QNN_LOG")) export_variable("HEXPORT_QNN_LOG", "1");
}

Device::Identity Device::identify(Shell& shell) {
  const auto value_of = [&](std::string_view word) {
    return shell.run("ask what it is", fmt::format("printf %s \"{}\"", word));
  };
  const std::string machine = value_of("$(uname -sm)"), android_data = value_of("${ANDROID_DATA-}");
  const bool is_arm = machine == "Linux aarch64";
  if (!is_arm && (machine != "Linux x86_64" || !android_data.empty())) {
    fail(
        "{} is {}, but hexport's runner needs aarch64 Linux or Android, or x86-64 Linux\n  on a 64-bit board, install "
        "a 64-bit system",
        shell.name(), machine);
  }
  if (!android_data.empty()) return {System::kArmAndroid, android_data + "/local/tmp/hexport"};  // It has no home.
  return {is_arm ? System::kArmLinux : System::kX86Linux, Path(value_of("${HOME:-$PWD}")) / ".hexport"};
}

void Device::export_variable(std::string_view name, const std::string& shell_value) {
  shell_.run("set a variable", fmt::format("export {}={}", name, shell_value));
}

void Device::use_libraries(uint32_t arch) {
  const std::string folder =
      shell_word(fmt::format("{}/{}", workspace_.install(library_kit(system(), arch)), kLibraryFolder));
  export_variable("HEXPORT_QNN_DIR", folder);
  if (system() == System::kX86Linux) return;
  export_variable("LD_LIBRARY_PATH", folder + R"("${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")");
  // Op packages lie in the job's folder.
  for (const char* name : qnn::kSkeletonVariables) {
    export_variable(name, fmt::format(R"({0}";$PWD${{{1}:+;${1}}};{2}")", folder, name, qnn::kSystemDspFolders));
  }
}

std::string Device::use_model(Parcel model) {
  const std::string name = model.name;
  const std::string folder = workspace_.install({"model", {std::move(model)}});
  export_variable("XDG_CACHE_HOME", shell_word(folder + "/.cache"));
  return folder + "/" + name;
}

nlohmann::ordered_json Device::ask(const std::vector<std::string>& arguments, const std::string& input) {
  if (runner_.empty()) runner_ = workspace_.install(runner_kit(system())) + "/hexport-runner";
  std::vector<std::string> command = {runner_};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.emplace_back("--json");
  const Workspace::Outcome outcome = workspace_.run(command, input);

  nlohmann::ordered_json answer = object_in(outcome.output);
  if (!answer.is_object() || (outcome.status != 0 && !answer.contains("error"))) fail_without_answer(outcome);
  std::istringstream lines(outcome.errors);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("warning: ") || line.starts_with("qnn: ")) reporter_.note(line);
  }
  if (outcome.status == 0) return answer;
  const auto error = answer["error"].get<std::string>();
  const bool is_of_npu = system() != System::kX86Linux && error.find("NPU") != std::string::npos;
  const std::string log = is_of_npu ? indented(workspace_.fastrpc_log()) : "";
  fail("on {}: {}{}{}", name(), error, log.empty() ? "" : "\n  FastRPC's log there ends with:\n  ", log);
}

void Device::fail_without_answer(const Workspace::Outcome& outcome) const {
  const std::string said = outcome.errors.empty() ? "" : "\n  " + indented(outcome.errors);
  if (outcome.status > kSignalled) {
    fail(
        "the runner on {} ended: {}{}\n  `dmesg` there shows whether memory ran out; HEXPORT_QNN_LOG=1 shows "
        "Qualcomm's log",
        name(), ::strsignal(outcome.status - kSignalled), said);
  }
  fail(
      "the runner on {} gave no answer (exit code {}){}\n  it needs {}, and free space in {}, where programs must be "
      "allowed to run",
      name(), outcome.status, said,
      system() == System::kArmAndroid ? "to be built with the NDK" : "a 64-bit glibc 2.35 or later", identity_.root);
}

}  // namespace hexport::device
