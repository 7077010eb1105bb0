#pragma once

#include "platform/file.h"
#include "text/language.h"

namespace hexport {

/// Runs of tokens of one length, each of which a model reads from an empty cache.
using Excerpts = std::vector<std::vector<Token>>;

inline constexpr int64_t kExcerptLength = 512;  ///< As in llama.cpp's perplexity, so that figures can be compared.

/// Cuts UTF-8 text files into excerpts of `length` tokens; or into one shorter
/// excerpt, if there are not so many. Each starts with the tokenizer's own first tokens, if it has any.
Excerpts read_excerpts(const std::vector<Path>& sources, const Language& language, int64_t length, int64_t vocabulary);

}  // namespace hexport
