#pragma once

#include "runtime/qnn/library.h"
#include "runtime/qnn/settings.h"
#include "runtime/qnn/usage.h"

namespace hexport::qnn {

struct Vote {
  Owned client;  ///< The vote stands for as long as this lives.
  std::vector<Tuning> outcome;
};

/// Asks an NPU for the settings' clocks, latency and polling. Without a vote it idles along. Each is asked for on its
/// own, since boards refuse some: FastRPC for mainline Linux long had no polling.
Vote vote_for_power(const Library& library, uint32_t device_id, uint32_t arch, const Settings& settings);

}  // namespace hexport::qnn
