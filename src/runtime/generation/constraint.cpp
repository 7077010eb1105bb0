#include "runtime/generation/constraint.h"

#include "support/common/failure.h"

namespace hexport {

std::shared_ptr<const TokenMasks> token_masks_of(const Tokenizer& tokenizer, int64_t vocabulary) {
  std::vector<std::string_view> bytes(vocabulary);
  for (Token token = 0; token < vocabulary; ++token) {
    if (!tokenizer.is_control(token)) bytes[token] = tokenizer.decode(token);
  }
  return std::make_shared<TokenMasks>(bytes);
}

Constraint::Constraint(const Form& form, const Tokenizer& tokenizer, const std::vector<Token>& stop_tokens)
    : form_(form),
      tokenizer_(tokenizer),
      stop_tokens_(stop_tokens),
      recognizer_(form.grammar),
      opening_(form.openings) {
  if (form.openings.empty()) state_ = recognizer_.start();
}

Span<const uint8_t> Constraint::allowed() {
  constexpr size_t kMostMasks = 64;
  if (state_ == Recognizer::kDead) return {};
  if (masks_.contains(state_)) return masks_[state_];
  if (recognizer_.is_crowded() || masks_.size() == kMostMasks) masks_.clear();
  if (recognizer_.is_crowded()) state_ = recognizer_.keep_only(state_);
  std::vector<uint8_t> mask = form_.tokens->allowed(recognizer_, state_);
  const auto set = [&](Token token, bool may_come) {
    if (token >= 0 && token < std::ssize(mask)) mask[token] = may_come ? 1 : 0;
  };
  for (const Token token : form_.marks)
    set(token, recognizer_.after(state_, tokenizer_.decode(token)) != Recognizer::kDead);
  for (const Token token : stop_tokens_) set(token, recognizer_.is_complete(state_));
  if (std::ranges::find(mask, 1) == mask.end())
    throw UsageError("the model has no token for what the schema asks for next");
  return masks_[state_] = std::move(mask);
}

std::optional<std::vector<Token>> Constraint::ending(Recognizer::State state, int64_t room) {
  constexpr int64_t kMostBytes = 4096;  // Each is a state of the recognizer.
  if (recognizer_.missing_bytes(state) > kMostBytes) return std::nullopt;
  const std::string bytes = recognizer_.ending(state);
  std::vector<Token> tokens;
  for (std::string_view rest = bytes; !rest.empty(); rest.remove_prefix(tokenizer_.decode(tokens.back()).size())) {
    if (tokens.emplace_back(form_.tokens->longest_start_of(rest)) == kNoToken || std::ssize(tokens) > room)
      return std::nullopt;
  }
  return tokens;
}

Token Constraint::within(int64_t room, Token drawn) {
  if (state_ == Recognizer::kDead || std::ranges::count(stop_tokens_, drawn) > 0) return drawn;
  const Recognizer::State next = recognizer_.after(state_, tokenizer_.decode(drawn));
  if (recognizer_.missing_bytes(next) < room || ending(next, room - 1)) return drawn;
  const std::optional<std::vector<Token>> shortest = ending(state_, room);
  if (!shortest || (shortest->empty() && stop_tokens_.empty())) return drawn;
  was_hurried_ = true;
  return shortest->empty() ? stop_tokens_[0] : shortest->front();
}

void Constraint::push(std::string_view bytes) {
  if (state_ != Recognizer::kDead) return void(state_ = recognizer_.after(state_, bytes));
  if (opening_.has_found()) return;  // Its token went on with something that is no call.
  opening_.push(bytes);
  if (opening_.has_found()) state_ = recognizer_.after(recognizer_.start(), opening_.held());
}

}  // namespace hexport
