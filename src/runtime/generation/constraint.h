#pragma once

#include "tasks/text/grammar/recognizer.h"
#include "tasks/text/mark_watcher.h"
#include "tasks/text/tokenizer.h"

namespace hexport {

/// A tokenizer's tokens in the order of their bytes, so that neighbours share their starts.
class SortedTokens {
 public:
  /// Control tokens are left out, and so are those beyond the model's vocabulary.
  SortedTokens(const Tokenizer& tokenizer, int64_t vocabulary);

  /// Sets `allowed` to 1 for each token whose bytes the recognizer can take in this state.
  void mark(Recognizer& recognizer, Recognizer::State state, Span<uint8_t> allowed) const;

  /// The longest that the text starts with, or kNoToken.
  Token longest_start_of(std::string_view text) const;

 private:
  struct Entry {
    Token token;
    uint32_t offset;
    uint16_t size, shared;  // The second is how many bytes it has in common with the one before.
  };

  std::string_view bytes_of(const Entry& entry) const { return {&bytes_[entry.offset], entry.size}; }

  std::vector<Entry> entries_;
  std::string bytes_;
  size_t longest_ = 0;
};

/// What a reply must look like.
struct Form {
  Grammar grammar;
  std::vector<std::string> openings;  ///< If there are any, the reply is free up to the first of them.
  std::vector<Token> marks;           ///< Control tokens that count as their text.
  std::shared_ptr<const SortedTokens> tokens;
};

/// Holds one reply to a form.
class Constraint {
 public:
  /// All three are borrowed.
  Constraint(const Form& form, const Tokenizer& tokenizer, const std::vector<Token>& stop_tokens);

  /// 1 for each token that may come next, and 0 for the others; or empty, while the reply is free.
  Span<const uint8_t> allowed(size_t vocabulary);

  /// The token that was drawn, unless the form could not be completed after it in the rest of the `room`, but can
  /// without it. Then the reply takes the shortest way to its end.
  Token within(int64_t room, Token drawn);

  /// Whether that has happened.
  bool was_hurried() const { return was_hurried_; }

  void push(std::string_view bytes);

  /// Whether nothing more may follow.
  bool is_finished() const { return state_ != Recognizer::kDead && recognizer_.is_final(state_); }

 private:
  /// Empty if the state is complete, and none if that takes more than `room` tokens.
  std::optional<std::vector<Token>> ending(Recognizer::State state, int64_t room);

  const Form& form_;
  const Tokenizer& tokenizer_;
  const std::vector<Token>& stop_tokens_;
  Recognizer recognizer_;
  Recognizer::State state_ = Recognizer::kDead;  // Stays so while the reply is free.
  MarkWatcher opening_;
  std::map<Recognizer::State, std::vector<uint8_t>> masks_;
  bool was_hurried_ = false;
};

}  // namespace hexport
