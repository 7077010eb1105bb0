#include "api/device/findings.h"

#include "support/common/failure.h"
#include "support/common/text.h"

namespace hexport::device {
namespace {

std::string check_soc(const Probe& probe) {
  const std::string name = probe.soc.empty() ? "unnamed" : probe.soc;
  const qnn::NpuTraits npu = probe.npu();
  const qnn::Chip* chip = qnn::target_for(npu);
  if (chip == nullptr) {
    fail(
        "hexport has no target for this SoC ({}, {})\n  `hexport compile --target cpu` works on any; "
        "docs/reference/npu.md lists "
        "the chips",
        name, npu.arch == 0 ? "whose HTP version FastRPC does not tell" : fmt::format("HTP v{}", npu.arch));
  }
  std::string advice = fmt::format("{} (HTP v{}): compile with {}", name, npu.arch, qnn::flags_for(npu));
  if (npu.vtcm_megabytes != 0) return advice;
  fail("{}\n  FastRPC does not tell its VTCM, so that takes only {} MB; a larger --vtcm is faster, if it loads", advice,
       chip->vtcm_megabytes);
}

/// A board has secure nodes too, which only the system may open, so one readable node will do.
std::string check_access(const std::vector<Probe::Node>& nodes) {
  std::vector<std::string> readable;
  for (const Probe::Node& node : nodes) {
    if (node.readable) readable.push_back(node.path);
  }
  if (!readable.empty()) return join(readable);
  const Probe::Node& node = nodes.front();
  if (node.group == "root") {
    fail("only root may open {}\n  log in as root, or add a udev rule that gives the node to one of your groups",
         node.path);
  }
  fail("this user may not open {}\n  run `sudo usermod -aG {} $USER` there, and log in again", node.path, node.group);
}

std::string check_fastrpc(const Probe& probe) {
  if (!probe.fastrpc_nodes.empty()) return check_access(probe.fastrpc_nodes);
  fail(
      "there is no /dev/fastrpc-cdsp, so the NPU's firmware is not running\n  boot the board maker's kernel and "
      "firmware; `dmesg | grep -i -e cdsp -e fastrpc` there tells what failed");
}

Finding examine_library(const Probe& probe, const char* name, const char* remedy) {
  const auto error = probe.library_errors.find(name);
  if (error == probe.library_errors.end()) return {name, Finding::Verdict::kOk, "loads"};
  return {name, Finding::Verdict::kFailed, error->second, remedy};
}

}  // namespace

Finding examine(std::string check, const std::function<std::string()>& work, Finding::Verdict otherwise) {
  try {
    return {check, Finding::Verdict::kOk, work()};
  } catch (const Failure& failure) {
    const std::string message = failure.what();
    const size_t end = message.find("\n  ");
    return {std::move(check), otherwise, message.substr(0, end),
            end == std::string::npos ? "" : message.substr(end + 3)};
  }
}

std::vector<Finding> examine_npu(const Probe& probe) {
  using enum Finding::Verdict;
  const Finding atomics = examine_library(probe, "libatomic.so.1", "run `sudo apt install libatomic1` there");
  if (probe.is_emulator()) return {{"NPU", kOk, "Qualcomm's emulator, whose times say nothing of a real one"}, atomics};

  // Android's libcdsprpc.so can have a system service open the nodes for it, and its QNN brings its own runtimes.
  const bool android = probe.system == System::kArmAndroid;
  std::vector<Finding> findings = {
      examine(
          "SoC", [&] { return check_soc(probe); }, kWarning),
      examine(
          "FastRPC", [&] { return check_fastrpc(probe); }, android ? kWarning : kFailed),
      examine_library(probe, "libcdsprpc.so",
                      android ? "it is part of the maker's system image, in /vendor/lib64"
                              : "on Ubuntu run `sudo apt install qcom-fastrpc1 qcom-fastrpc-dev` there, from "
                                "ppa:ubuntu-qcom-iot/qcom-ppa")};
  if (android) return findings;
  if (!probe.heap_nodes.empty())
    findings.push_back(examine("DMA heap", [&] { return check_access(probe.heap_nodes); }, kWarning));
  findings.push_back(atomics);
  findings.push_back(examine_library(probe, "libstdc++.so.6",
                                     "run `sudo apt install libstdc++6` there; it must be GCC 11's or later"));
  return findings;
}

Finding examine_npu_files(const Probe& probe, bool npu_has_run) {
  using enum Finding::Verdict;
  if (probe.missing_npu_files.empty())
    return {"NPU's files", kOk, "FastRPC's shell and the NPU's C++ runtime are there"};
  const std::string detail = "not found: " + join(probe.missing_npu_files);
  if (npu_has_run) return {"NPU's files", kOk, detail + "; but the NPU runs, so FastRPC has them elsewhere"};
  return {
      "NPU's files", probe.system == System::kArmAndroid ? kWarning : kFailed, detail,
      "they come with the board's firmware, under /usr/share/qcom, /usr/lib/dsp or /vendor/dsp: install the maker's "
      "DSP binaries for it; --self-test shows whether FastRPC finds them anyway"};
}

void require_npu(const Probe& probe, const qnn::NpuTraits& needs, const std::string& model, const std::string& device) {
  if (!probe.has_npu()) {
    fail("{} was compiled for a Hexagon NPU, but {} has no Snapdragon SoC\n  compile it again with --target cpu", model,
         device);
  }
  if (!probe.is_emulator()) qnn::require_chip(model, needs, probe.npu());
  std::string problems;
  for (const Finding& finding : examine_npu(probe)) {
    if (finding.verdict != Finding::Verdict::kFailed) continue;
    problems += fmt::format("\n  {}: {}\n    {}", finding.check, finding.detail, finding.remedy);
  }
  if (!problems.empty()) fail("the NPU of {} is not ready{}", device, problems);
}

}  // namespace hexport::device
