// Language models, from the files that Transformers and PEFT write.
#pragma once

#include <map>
#include <optional>

#include "compiler/model/model.h"
#include "models/import/checkpoint/checkpoint.h"
#include "support/common/reporter.h"
#include "support/platform/file.h"
#include "tasks/text/language.h"

namespace hexport {

/// Completes a described model with weights that have Transformers' names, and the shapes that its config implies.
void take_decoder_weights(const Settings& config, std::map<std::string, Tensor> weights, Model& model,
                          Reporter& reporter);

/// `model` is as for `import_model`. Nothing, before any weights are fetched, if it is another kind of model
/// that hexport knows.
std::optional<Model> import_decoder(const std::string& model, Reporter& reporter);

/// The decoder's own settings, which a vision-language model keeps in a section, as its family completes them.
Settings decoder_config(const Checkpoint& checkpoint);

/// A model with all but its components: its names, its language, RoPE and the rest of its configuration.
Model describe_decoder(Checkpoint& checkpoint);

/// The tokenizer, its special tokens, the chat templates and the stop tokens, from where Transformers takes each.
/// `config` is the decoder's.
Language read_language(Checkpoint& checkpoint, const Settings& config);

/// Makes the LoRA adapter in a folder of PEFT's part of the model, `scale` times. Fails if it is for another.
/// With no folder, or no decoder, it does nothing. The sums are left for `take_stage` to carry out.
void merge_adapter(const Path& folder, float scale, Model& model, Reporter& reporter);

}  // namespace hexport
