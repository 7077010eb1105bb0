#pragma once

#include "device/findings.h"

namespace hexport::cli {

/// Compiles a small network for the device's CPU and for its NPU, and runs it there under each of the NPU's settings,
/// on each NPU. The first runs must agree with this host, and the others with the first.
std::vector<device::Finding> self_test(device::Device& device, const device::Probe& probe, Reporter& reporter);

}  // namespace hexport::cli
