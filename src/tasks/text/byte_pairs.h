#pragma once

#include <array>
#include <unordered_map>

#include "tasks/text/sequence.h"

namespace hexport {

class Settings;

/// Four times the largest vocabulary in use.
constexpr Token kMaxToken = (1 << 20) - 1;

/// Byte-level byte-pair encoding: a word starts as its bytes, and neighbours merge in the order that training found.
class BytePairs {
 public:
  /// From the "model" of a tokenizer.json.
  explicit BytePairs(const Settings& model);

  void encode(std::string_view word, std::vector<Token>& tokens) const;

  /// The bytes of each token.
  std::vector<std::string> pieces() const;

 private:
  struct Merge {
    uint32_t rank;
    Token result;
  };

  void read_vocabulary(const Settings& model);
  void read_merges(const Settings& model);
  const Merge* merge_of(Token left, Token right) const;
  void merge_all(std::vector<Token>& symbols) const;

  std::unordered_map<std::string, Token> vocabulary_;  // By the file's spelling.
  std::unordered_map<uint64_t, Merge> merges_;
  std::array<Token, 256> byte_tokens_{};
  bool whole_words_first_;
};

}  // namespace hexport
