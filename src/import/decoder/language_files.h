#pragma once

#include "import/checkpoint/checkpoint.h"
#include "text/language.h"

namespace hexport {

/// The tokenizer, its special tokens, the chat templates and the stop tokens, from where Transformers takes each.
/// `config` is the decoder's.
Language read_language(Checkpoint& checkpoint, const Settings& config);

}  // namespace hexport
