#pragma once

#include "compiler/model/model.h"
#include "support/platform/file.h"

namespace hexport {

/// Sequences of one length, each of which a model reads from an empty cache.
using Excerpts = std::vector<Sequence>;

inline constexpr int64_t kExcerptLength = 512;  ///< As in llama.cpp's perplexity, so that figures can be compared.

/// Stands in for text. Much of what a layer reads is common to all tokens or lies in a few directions, and any tokens
/// show those. A tokenizer numbers them from the commonest, so Zipf's law gives each about its usual share.
Excerpts babble(int64_t vocabulary);

/// What is read of text that is far longer than `tokens`.
struct Portion {
  int64_t tokens;
  bool from_all_over;  ///< Otherwise from the start.
};

/// Cuts UTF-8 text files into excerpts of `length` tokens; or into one shorter excerpt, if there are not so many. Each
/// starts with the tokenizer's own first tokens, if it has any.
Excerpts read_excerpts(const std::vector<Path>& sources, Portion portion, const Model& model, int64_t length);

}  // namespace hexport
