#pragma once

#include "api/answers/answer.h"
#include "api/device/findings.h"

namespace hexport::api {

struct SelfTestResult {
  std::vector<device::Finding> findings;
  Json models = Json::array();  ///< Each timed model's time beside its estimate, and outputs beside this host's.
  bool npu_has_run = false;
};

/// Compiles a small network for the device's CPU and for its NPU, and runs it there under each of the NPU's settings,
/// on each NPU. The first runs must agree with this host, and the others with the first. Then it times some larger
/// ones.
SelfTestResult self_test(device::Device& device, const device::Probe& probe, Reporter& reporter);

}  // namespace hexport::api
