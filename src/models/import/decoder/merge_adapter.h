#pragma once

#include "compiler/model/model.h"
#include "support/common/reporter.h"
#include "support/platform/file.h"

namespace hexport {

/// Makes the LoRA adapter in a folder of PEFT's part of the model, `scale` times. Fails if it is for another.
/// With no folder, or no decoder, it does nothing. The sums are left for `take_stage` to carry out.
void merge_adapter(const Path& folder, float scale, Model& model, Reporter& reporter);

}  // namespace hexport
