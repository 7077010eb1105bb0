#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "tasks/text/sequence.h"

namespace hexport {

class Settings;

/// Four times the largest vocabulary in use.
constexpr Token kMaxToken = (1 << 20) - 1;

/// The "model" of a tokenizer.json: its tokens, and its way to spell a word in them.
class Vocabulary {
 public:
  virtual ~Vocabulary() = default;

  virtual void encode(std::string_view word, std::vector<Token>& tokens) const = 0;

  /// The bytes of each token.
  virtual std::vector<std::string> pieces() const;

 protected:
  /// Of a model whose "vocab" is an object.
  void read_ids(const Settings& model);

  /// kNoToken if there is none.
  Token id_of(const std::string& spelling) const;

  std::unordered_map<std::string, Token> ids_;  // By the file's spelling.
};

/// BERT's: from the left, the longest piece that is known.
std::unique_ptr<Vocabulary> read_word_pieces(const Settings& model);

/// SentencePiece's usual kind: the pieces with the highest sum of scores.
std::unique_ptr<Vocabulary> read_unigrams(const Settings& model);

}  // namespace hexport
