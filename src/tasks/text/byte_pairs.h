#pragma once

#include <array>
#include <unordered_map>

#include "tasks/text/vocabulary.h"

namespace hexport {

/// Byte-pair encoding: neighbours merge in the order that training found. A word starts as its bytes; or else, as in
/// SentencePiece, as its characters, with bytes only for those that have no token.
class BytePairs final : public Vocabulary {
 public:
  BytePairs(const Settings& model, bool byte_level);

  void encode(std::string_view word, std::vector<Token>& tokens) const override;

  std::vector<std::string> pieces() const override;

 private:
  struct Merge {
    uint32_t rank;
    Token result;
  };

  void read_bytes(const Settings& model);
  void read_fallbacks(const Settings& model);
  void read_merges(const Settings& model);
  std::vector<Token> bytes_in(std::string_view word) const;
  std::vector<Token> characters_in(std::string_view word) const;
  const Merge* merge_of(Token left, Token right) const;
  void merge_all(std::vector<Token>& symbols) const;

  std::unordered_map<uint64_t, Merge> merges_;
  std::array<Token, 256> byte_tokens_{}, last_byte_tokens_{};  // CLIP marks the last byte of a word.
  Token unknown_ = kNoToken;
  bool whole_words_first_, byte_level_, fuses_unknown_ = false;
};

/// SentencePiece spells a space as a low bar.
std::string with_spaces(std::string spelling);

}  // namespace hexport
