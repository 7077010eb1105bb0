#pragma once

#include <random>

#include "tasks/text/sampling.h"

namespace hexport {

/// Draws tokens. Equal settings and logits give equal tokens on any platform.
class Sampler {
 public:
  explicit Sampler(const Sampling& sampling);

  /// The penalties go by the prompt, and by the tokens of the reply that are pushed after it.
  void start(Span<const Position> prompt);
  void push(Token token);

  /// A logit of -infinity rules its token out, as does a 0 in `allowed`, if that has any entries. Fails if any other
  /// logit is not finite.
  Token draw(Span<const float> logits, Span<const uint8_t> allowed = {});

 private:
  Span<const float> adjusted(Span<const float> logits, Span<const uint8_t> allowed);

  Sampling sampling_;
  std::mt19937_64 random_;           // The standard fixes its output, though not that of its distributions.
  std::map<Token, int64_t> counts_;  // In the reply. Those that are only in the prompt have 0.
  std::vector<float> adjusted_;
};

/// The natural logarithm of a token's probability, as the model gives it before any setting.
struct TokenScore {
  Token token;
  float logprob;
};

/// That of `chosen`, and then those of the `alternatives` likeliest tokens, in order.
std::vector<TokenScore> score_tokens(Span<const float> logits, Token chosen, int64_t alternatives);

}  // namespace hexport
