#pragma once

// What lies beside a decoder's weights.

#include "compiler/model/model.h"
#include "models/import/checkpoint/checkpoint.h"

namespace hexport {

/// The decoder's own settings, which a vision-language model keeps in a section.
Settings decoder_config(const Checkpoint& checkpoint);

/// A model with all but its components: its names, its language, RoPE and the rest of its configuration.
Model describe_decoder(Checkpoint& checkpoint);

}  // namespace hexport
