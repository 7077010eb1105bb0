#pragma once

#include "tasks/text/added_tokens.h"
#include "tasks/text/normalizer.h"
#include "tasks/text/sequence.h"
#include "tasks/text/vocabulary.h"
#include "tasks/text/word_cutter.h"

namespace hexport {

/// A part of a prompt. Only markup, which comes from a chat template and never from a user, can spell control tokens.
struct Passage {
  std::string text;
  bool markup = false;
  Sequence embedded;  ///< Follows the text.
};

/// A normalizer, a cutter of words and a vocabulary, which give the ids that the `tokenizers` library does.
class Tokenizer {
 public:
  /// A language model's tokens must lead back to its text, which only those of BPE do here.
  enum class Use : uint8_t { kGenerating, kEncoding };

  /// From the text of a tokenizer.json, which errors call `source`. Parts that it lacks are refused by name.
  Tokenizer(std::string_view json, const std::string& source, Use use = Use::kGenerating);

  /// The tokens of `text`, without `prefix()`. Control tokens that it spells become those tokens. Errors call it
  /// `subject`.
  std::vector<Token> encode(std::string_view text, std::string_view subject = "the text") const;

  /// The tokens of the passages as one text, but with control tokens from markup alone.
  Sequence encode_passages(const std::vector<Passage>& passages) const;

  /// What the model expects before a text: its BOS, or nothing.
  const std::vector<Token>& prefix() const { return prefix_; }

  /// What an encoder expects after one.
  const std::vector<Token>& suffix() const { return suffix_; }

  /// The bytes of a token, which may be part of a character. Models pad their vocabularies with tokens that have none.
  std::string_view decode(Token token) const;

  /// Whether a token structures a conversation, and is no part of its text.
  bool is_control(Token token) const;

  /// Whether a space at the start of a text is only SentencePiece's mark of a first word.
  bool drops_first_space() const { return drops_first_space_; }

  /// One more than the highest id.
  int64_t size() const { return std::ssize(pieces_); }

 private:
  using Controls = AddedTokens::Controls;

  Tokenizer(const Settings& file, Use use);
  void read_post_processor(const Settings& step);
  void read_added_token(const Settings& entry);
  void append_encoded(std::string_view text, Controls controls, bool leads, std::vector<Token>& tokens) const;

  Normalizer normalize_;
  WordCutter cut_;
  std::shared_ptr<const Vocabulary> vocabulary_;
  std::vector<Token> prefix_, suffix_;
  std::vector<std::string> pieces_;
  std::vector<Token> controls_;  // Sorted.
  AddedTokens added_, added_after_normalizing_;
  std::map<Token, AddedTokens::Added> stripping_;  // Those that take white space with them.
  bool drops_first_space_ = false;
};

}  // namespace hexport
