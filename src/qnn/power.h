#pragma once

#include "qnn/library.h"
#include "qnn/settings.h"

namespace hexport::qnn {

/// Asks an NPU for the settings' clocks and polling, for as long as the result lives. Without a vote it idles along.
Owned vote_for_power(const Library& library, uint32_t device_id, uint32_t arch, const Settings& settings);

}  // namespace hexport::qnn
