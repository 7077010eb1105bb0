#pragma once

#include "api/answers/answer.h"
#include "runtime/qnn/usage.h"

namespace hexport::api {

/// Adds what tuning took effect, the buffers, recoveries and layers' costs to the JSON, and rows to the text.
void describe_npu_usage(const qnn::Usage& usage, bool emulated, Answer& answer);

/// If the NPU refused its clocks, says what its times are then worth.
void warn_of_slow_clocks(const qnn::Usage& usage, Reporter& reporter);

}  // namespace hexport::api
