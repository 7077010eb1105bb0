#pragma once

#include <array>
#include <unordered_map>

#include "tasks/text/vocabulary.h"

namespace hexport {

/// Byte-level byte-pair encoding: a word starts as its bytes, and neighbours merge in the order that training found.
class BytePairs final : public Vocabulary {
 public:
  explicit BytePairs(const Settings& model);

  void encode(std::string_view word, std::vector<Token>& tokens) const override;

  std::vector<std::string> pieces() const override;

 private:
  struct Merge {
    uint32_t rank;
    Token result;
  };

  void read_bytes(const Settings& model);
  void read_merges(const Settings& model);
  const Merge* merge_of(Token left, Token right) const;
  void merge_all(std::vector<Token>& symbols) const;

  std::unordered_map<uint64_t, Merge> merges_;
  std::array<Token, 256> byte_tokens_{}, last_byte_tokens_{};  // CLIP marks the last byte of a word.
  bool whole_words_first_;
};

}  // namespace hexport
