#pragma once

// What a bundle says of its language model. Each of these fails, saying what the bundle is for, if it has none.

#include "runtime/generation/decoder.h"
#include "runtime/generation/lora/room.h"
#include "runtime/generation/rope.h"
#include "runtime/generation/sight.h"
#include "runtime/sessions/bundle_file.h"
#include "tasks/text/language.h"

namespace hexport {

inline bool is_language_model(const BundleFile& file) { return file->language_model() != nullptr; }

const stored::LanguageModel& language_model_of(const BundleFile& file);
Language language_of(const BundleFile& file);
RopeSettings rope_of(const BundleFile& file);
DecoderLimits limits_of(const BundleFile& file);
AdapterRoom adapter_room_of(const BundleFile& file);

/// The table [vocabulary, width] of a model whose NPU graphs take embeddings; else absent.
Tensor embedding_table_of(const BundleFile& file);

/// The entries that are an NPU's variants: those for the whole context, by rising tokens, and then those for less.
std::vector<uint32_t> variants_of(const BundleFile& file);
int64_t context_of(const BundleFile& file, uint32_t variant);

/// Whether the last of several parts is the head alone, which then runs only for the tokens whose logits are wanted.
bool has_head_apart(const BundleFile& file);

/// The entry that encodes a tile, if the model takes photos; and then its sight, but for the encoder.
std::optional<uint32_t> encoder_of(const BundleFile& file);
std::optional<Sight> sight_of(const BundleFile& file);

}  // namespace hexport
