#include "runtime/generation/constraint.h"

#include "support/common/failure.h"

namespace hexport {

SortedTokens::SortedTokens(const Tokenizer& tokenizer, int64_t vocabulary) {
  std::vector<std::pair<std::string_view, Token>> sorted;
  for (Token token = 0; token < std::min(vocabulary, tokenizer.size()); ++token) {
    const std::string_view bytes = tokenizer.decode(token);
    if (!bytes.empty() && bytes.size() <= UINT16_MAX && !tokenizer.is_control(token)) sorted.emplace_back(bytes, token);
  }
  std::ranges::sort(sorted);
  for (std::string_view before; const auto& [bytes, token] : sorted) {
    const auto shared = static_cast<uint16_t>(std::ranges::mismatch(bytes, before).in1 - bytes.begin());
    entries_.push_back({token, static_cast<uint32_t>(bytes_.size()), static_cast<uint16_t>(bytes.size()), shared});
    bytes_ += before = bytes;
    longest_ = std::max(longest_, bytes.size());
  }
}

void SortedTokens::mark(Recognizer& recognizer, Recognizer::State state, Span<uint8_t> allowed) const {
  std::vector<Recognizer::State> path(longest_ + 1, state);  // After each byte of the token before...
  size_t alive = 0;                                          // as far as it could be taken.
  for (const Entry& entry : entries_) {
    if (entry.shared > alive) continue;
    for (alive = entry.shared; alive < entry.size; ++alive) {
      path[alive + 1] = recognizer.after(path[alive], bytes_[entry.offset + alive]);
      if (path[alive + 1] == Recognizer::kDead) break;
    }
    if (alive == entry.size) allowed[entry.token] = 1;
  }
}

Token SortedTokens::longest_start_of(std::string_view text) const {
  for (text = text.substr(0, longest_); !text.empty(); text.remove_suffix(1)) {
    const auto found =
        std::ranges::lower_bound(entries_, text, {}, [&](const Entry& entry) { return bytes_of(entry); });
    if (found != entries_.end() && bytes_of(*found) == text) return found->token;
  }
  return kNoToken;
}

Constraint::Constraint(const Form& form, const Tokenizer& tokenizer, const std::vector<Token>& stop_tokens)
    : form_(form),
      tokenizer_(tokenizer),
      stop_tokens_(stop_tokens),
      recognizer_(form.grammar),
      opening_(form.openings) {
  if (form.openings.empty()) state_ = recognizer_.start();
}

Span<const uint8_t> Constraint::allowed(size_t vocabulary) {
  constexpr size_t kMostMasks = 64;
  if (state_ == Recognizer::kDead) return {};
  if (masks_.contains(state_)) return masks_[state_];
  if (recognizer_.is_crowded() || masks_.size() == kMostMasks) masks_.clear();
  if (recognizer_.is_crowded()) state_ = recognizer_.keep_only(state_);
  std::vector<uint8_t> mask(vocabulary);
  form_.tokens->mark(recognizer_, state_, mask);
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
