#pragma once

#include "qnn/usage.h"
#include "runner/console.h"

namespace hexport::cli {

/// Adds how the runs on an NPU went, and the layers' cycles if they were counted.
void describe_npu_usage(const qnn::Usage& usage, bool emulated, Answer& answer);

}  // namespace hexport::cli
