#pragma once

#include "tasks/text/added_tokens.h"
#include "tasks/text/byte_pairs.h"
#include "tasks/text/sequence.h"
#include "tasks/text/splitter.h"

namespace hexport {

/// A part of a prompt. Only markup, which comes from a chat template and never from a user, can spell control tokens.
struct Passage {
  std::string text;
  bool markup = false;
  Sequence embedded;  ///< Follows the text.
};

/// Byte-level BPE, as SmolLM2, Llama 3 and Qwen have it, with the ids that the `tokenizers` library gives.
class Tokenizer {
 public:
  /// From the text of a tokenizer.json, which errors call `source`. Other kinds of tokenizer are refused by name.
  Tokenizer(std::string_view json, const std::string& source);

  /// The tokens of `text`, without `prefix()`. Control tokens that it spells become those tokens. Errors call it
  /// `subject`.
  std::vector<Token> encode(std::string_view text, std::string_view subject = "the text") const;

  /// The tokens of the passages as one text, but with control tokens from markup alone.
  Sequence encode_passages(const std::vector<Passage>& passages) const;

  /// What the model expects before a text: its BOS, or nothing.
  const std::vector<Token>& prefix() const { return prefix_; }

  /// The bytes of a token, which may be part of a character. Models pad their vocabularies with tokens that have none.
  std::string_view decode(Token token) const;

  /// Whether a token structures a conversation, and is no part of its text.
  bool is_control(Token token) const;

  /// One more than the highest id.
  int64_t size() const { return std::ssize(pieces_); }

 private:
  using Controls = AddedTokens::Controls;

  explicit Tokenizer(const Settings& file);
  void read_added_token(const Settings& entry);
  void find_added(std::string_view text, Controls controls, const AddedTokens::OnText& on_text,
                  const AddedTokens::OnToken& on_token) const;
  void append_encoded(std::string_view text, Controls controls, std::vector<Token>& tokens) const;

  BytePairs byte_pairs_;
  bool nfc_;
  std::vector<Splitter> splitters_;
  std::vector<Token> prefix_;
  std::vector<std::string> pieces_;
  std::vector<Token> controls_;  // Sorted.
  AddedTokens added_, added_after_normalizing_;
};

}  // namespace hexport
