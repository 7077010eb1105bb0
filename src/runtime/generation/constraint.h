#pragma once

#include "tasks/text/grammar/token_masks.h"
#include "tasks/text/mark_watcher.h"
#include "tasks/text/tokenizer.h"

namespace hexport {

/// Control tokens are left out, and so are those beyond the model's vocabulary.
std::shared_ptr<const TokenMasks> token_masks_of(const Tokenizer& tokenizer, int64_t vocabulary);

/// What a reply must look like.
struct Form {
  Grammar grammar;
  std::vector<std::string> openings;  ///< If there are any, the reply is free up to the first of them.
  std::vector<Token> marks;           ///< Control tokens that count as their text.
  std::shared_ptr<const TokenMasks> tokens;
};

/// Holds one reply to a form.
class Constraint {
 public:
  /// All three are borrowed.
  Constraint(const Form& form, const Tokenizer& tokenizer, const std::vector<Token>& stop_tokens);

  /// 1 for each token that may come next, and 0 for the others; or empty, while the reply is free.
  Span<const uint8_t> allowed();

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
