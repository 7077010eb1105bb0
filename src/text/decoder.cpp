#include "text/decoder.h"

#include "support/failure.h"

namespace hexport {

Tensor Decoder::feed(Span<const Token> tokens, Logits wanted) {
  if (tokens.empty()) fail("the model needs at least one token");
  if (std::ssize(tokens) > context_ - length_) {
    fail("{} tokens do not fit a context of {}\n  compile with a larger --context", length_ + tokens.size(), context_);
  }
  for (const Token token : tokens) {
    if (token < 0 || token >= vocabulary_) fail("there is no token {}: the model has 0 to {}", token, vocabulary_ - 1);
  }
  Tensor logits = run(tokens, wanted);
  length_ += std::ssize(tokens);
  return logits;
}

}  // namespace hexport
