#pragma once

#include <random>

#include "tasks/text/sequence.h"

namespace hexport {

/// Applied in this order, as in Transformers. The defaults give text that varies without rambling.
struct Sampling {
  double temperature = 0.7;  ///< 0 always takes the likeliest token.
  int64_t top_k = 50;        ///< Keeps this many of the likeliest tokens; 0 keeps all.
  double top_p = 1;          ///< Keeps the fewest of the likeliest tokens that have this much of the probability.
  uint64_t seed = 0;
  bool guesses = true;  ///< Whether a step may check several tokens. The reply is the same either way.
};

/// Throws UsageError for settings out of range.
void check_sampling(const Sampling& sampling);

/// Draws tokens. Equal settings and logits give equal tokens on any platform.
class Sampler {
 public:
  explicit Sampler(const Sampling& sampling);

  /// A logit of -infinity rules its token out. Fails if any other is not finite.
  Token draw(Span<const float> logits);

 private:
  Sampling sampling_;
  std::mt19937_64 random_;  // The standard fixes its output, though not that of its distributions.
};

}  // namespace hexport
