#include "runtime/generation/guesser.h"

namespace hexport {

void Guesser::start(Span<const Position> prompt) {
  text_ = tokens_of(prompt);
  find_match();
}

void Guesser::push(Token next) {
  constexpr double kRemembered = 0.95;
  const bool hit = matched_ > 0 && text_[source_] == next;
  if (matched_ > 0) {
    Record& record = records_[std::min(matched_, kLengths) - 1];
    record = {kRemembered * record.hits + (hit ? 1 : 0), kRemembered * record.tries + 1};
  }
  text_.push_back(next);
  hit ? void((++matched_, ++source_)) : find_match();
}

/// The longest, and of those the latest.
void Guesser::find_match() {
  constexpr size_t kLongEnough = 32;
  matched_ = 0;
  for (size_t end = text_.size() - 1; end > 0 && matched_ < kLongEnough; --end) {
    size_t length = 0;
    while (length < std::min(end, kLongEnough) && text_[end - 1 - length] == text_[text_.size() - 1 - length]) ++length;
    if (length > matched_) matched_ = length, source_ = end;
  }
}

double Guesser::chance(size_t matched) const {
  constexpr double kUsual[kLengths] = {0.15, 0.3, 0.45, 0.55, 0.65, 0.7, 0.75, 0.85}, kWorthInTries = 3;
  const size_t index = std::min(matched, kLengths) - 1;
  return (records_[index].hits + kWorthInTries * kUsual[index]) / (records_[index].tries + kWorthInTries);
}

Sequence Guesser::guess(const Decoder& decoder, int64_t most) const {
  constexpr int64_t kMostGuessed = 31;  // With the last token, a step of 32.
  constexpr double kLeastGain = 1.1;
  Sequence guessed;
  size_t worthwhile = 0;
  double all_right = 1, expected = 1, best_rate = kLeastGain;
  for (size_t at = source_; matched_ > 0 && std::ssize(guessed) < std::min(most, kMostGuessed); ++at) {
    const Token next = at < text_.size() ? text_[at] : guessed[at - text_.size()].token;
    if (next < 0 || next >= decoder.vocabulary()) break;  // An embedding stood there.
    all_right *= chance(matched_ + guessed.size());
    expected += all_right;
    guessed.push_back({next});
    const double rate = expected / decoder.cost_of(std::ssize(guessed) + 1);
    if (rate > best_rate) best_rate = rate, worthwhile = guessed.size();
  }
  guessed.resize(worthwhile);
  return guessed;
}

}  // namespace hexport
