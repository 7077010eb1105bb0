#pragma once

#include "tasks/text/grammar/recognizer.h"
#include "tasks/text/tokenizer.h"

namespace hexport {

/// Finds the tokens of a vocabulary that a recognizer can take next.
///
/// Most tokens are a few plain characters, and most of a reply is strings, which take any of an alphabet while there is
/// room. There, those tokens are judged by their alphabet and length, and only the others are followed through the
/// grammar a byte at a time.
class TokenMasks {
 public:
  /// The bytes of each token. One that has none is never allowed.
  explicit TokenMasks(const std::vector<std::string_view>& tokens);

  /// 1 for each token that may come in this state, and 0 for the others.
  std::vector<uint8_t> allowed(Recognizer& recognizer, Recognizer::State state) const;

  /// The longest token that the text starts with, or kNoToken.
  Token longest_start_of(std::string_view text) const;

 private:
  /// Tokens in the order of their bytes, so that neighbours share their starts.
  class Sorted {
   public:
    /// In that order.
    void add(Token token, std::string_view bytes);

    void mark(Recognizer& recognizer, Recognizer::State state, Span<uint8_t> allowed) const;

    /// Its size and its token.
    std::pair<size_t, Token> longest_start_of(std::string_view text) const;

   private:
    struct Entry {
      Token token;
      uint32_t offset;
      uint16_t size;
      uint16_t shared;             // How many bytes it has in common with the one before.
      uint32_t past = UINT32_MAX;  // The next entry that shares fewer.
    };

    std::string_view bytes_of(const Entry& entry) const { return {&bytes_[entry.offset], entry.size}; }

    std::vector<Entry> entries_;
    std::vector<uint32_t> open_;  // The entries whose `past` has not come yet.
    std::string bytes_;
    size_t longest_ = 0;
  };

  std::vector<uint8_t> lengths_;  // Of each plain token, in characters, and UINT8_MAX for the others.
  std::vector<Recognizer::Alphabet> alphabets_;
  Recognizer::Alphabet in_use_;  // By any of them.
  Sorted plain_, others_;
};

}  // namespace hexport
