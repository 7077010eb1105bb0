#pragma once

// What the encoders of text have in common.

#include "models/import/checkpoint/network.h"

namespace hexport {

/// None, with a warning, if the checkpoint has no tokenizer that hexport can read.
std::optional<TextSettings> read_text_settings(Checkpoint& checkpoint);

/// Adds the input `input_ids`, and gives the tokens' embeddings plus those of their positions, from the `first`.
Value embed_tokens(Network& network, int64_t length, int64_t first_position = 0);

/// The sum of tokens [1, length, channels] by weights [1, length], as [1, channels].
Value weighted_sum(Value tokens, Value weights);

/// What is added to the scores that a mask hides.
inline constexpr float kHiddenScore = -1e9f;

}  // namespace hexport
