#pragma once

#include "compiler/model/decoder_model.h"

namespace hexport {

/// Makes the LoRA adapter in a folder of PEFT's part of the model, `scale` times. Fails if it is for another.
void merge_adapter(const Path& folder, float scale, DecoderModel& model, Reporter& reporter);

}  // namespace hexport
