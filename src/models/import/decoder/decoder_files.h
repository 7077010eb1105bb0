#pragma once

// What lies beside a decoder's weights.

#include "compiler/model/decoder_model.h"
#include "models/import/checkpoint/checkpoint.h"

namespace hexport {

/// The decoder's own settings, which a vision-language model keeps in a section.
Settings decoder_config(const Checkpoint& checkpoint);

/// A model with all but its weights: its names, its language, RoPE and the rest of its configuration.
DecoderModel describe_decoder(Checkpoint& checkpoint);

}  // namespace hexport
