#pragma once

#include "models/import/checkpoint/checkpoint.h"
#include "tasks/text/language.h"

namespace hexport {

/// The tokenizer, its special tokens, the chat templates and the stop tokens, from where Transformers takes each.
/// `config` is the decoder's.
Language read_language(Checkpoint& checkpoint, const Settings& config);

}  // namespace hexport
