#pragma once

#include "support/tensor.h"

namespace hexport {

using Token = int32_t;

/// A language model, loaded, with its cache of the tokens that it has been fed. One thread uses it at a time.
class Decoder {
 public:
  enum class Logits : uint8_t { kLast, kAll };

  virtual ~Decoder() = default;

  /// How many tokens the cache can hold, and how many it does.
  int64_t context() const { return context_; }
  int64_t length() const { return length_; }
  int64_t vocabulary() const { return vocabulary_; }

  /// Appends one or more tokens, and returns f32 [1 or their number, vocabulary]: the logits of the token after the
  /// last, or after each. Tokens that are unknown or do not fit are refused, and change nothing.
  Tensor feed(Span<const Token> tokens, Logits wanted = Logits::kLast);

  /// Forgets all but the first `length` tokens.
  void rewind(int64_t length) { length_ = std::clamp<int64_t>(length, 0, length_); }

 protected:
  Decoder(int64_t context, int64_t vocabulary) : context_(context), vocabulary_(vocabulary) {}

 private:
  /// Runs tokens that `feed` has checked, after the first `length()` of the cache. The cache may hold stale ones
  /// beyond.
  virtual Tensor run(Span<const Token> tokens, Logits wanted) = 0;

  int64_t context_, vocabulary_, length_ = 0;
};

}  // namespace hexport
