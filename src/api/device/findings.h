#pragma once

#include "api/device/probe.h"
#include "runtime/qnn/hardware.h"

namespace hexport::device {

/// The result of one check.
struct Finding {
  enum class Verdict : uint8_t { kOk, kWarning, kFailed };

  std::string check;
  Verdict verdict = Verdict::kOk;
  std::string detail;
  std::string remedy;
};

/// Makes a check of work that returns what it found, or throws a Failure, whose further lines are the remedy.
Finding examine(std::string check, const std::function<std::string()>& work,
                Finding::Verdict otherwise = Finding::Verdict::kFailed);

/// Whether the device has all that Qualcomm's libraries need to reach an NPU.
std::vector<Finding> examine_npu(const Probe& probe);

/// Whether it has the NPU's own system files. Images differ in where those lie, so a miss stops no run, and is
/// disproved by one.
Finding examine_npu_files(const Probe& probe, bool npu_has_run);

/// Fails, with every cause and remedy, unless the device can run a context with such `needs`.
void require_npu(const Probe& probe, const qnn::NpuTraits& needs, const std::string& model, const std::string& device);

}  // namespace hexport::device
