#pragma once

#include "api/answers/answer.h"
#include "support/platform/file.h"

namespace hexport::api {

struct DoctorOptions {
  std::optional<std::string> device;
  bool self_test = false;
  Path report;
  std::optional<std::string> explain;
};

/// Checks that this host, or a device, is ready.
Answer doctor(const DoctorOptions& options, Reporter& reporter);

}  // namespace hexport::api
