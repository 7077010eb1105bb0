#pragma once

#include <map>
#include <optional>

#include "tasks/text/sequence.h"

namespace hexport {

/// As in Transformers, the biases and penalties come first, and then the temperature, top-k, top-p and min-p. The
/// defaults give text that varies without rambling.
struct Sampling {
  double temperature = 0.7;  ///< 0 always takes the likeliest token.
  int64_t top_k = 50;        ///< Keeps this many of the likeliest tokens; 0 keeps all.
  double top_p = 1;          ///< Keeps the fewest of the likeliest tokens that have this much of the probability.
  uint64_t seed = 0;
  bool guesses = true;  ///< Whether a step may check several tokens. The reply is the same either way.
  double min_p = 0;     ///< Keeps the tokens that are at least this share as likely as the likeliest.
  double repetition_penalty =
      1;  ///< Divides the logit of each token in the prompt or the reply; multiplies it if negative.
  double presence_penalty = 0;    ///< Is taken from the logit of each token in the reply,
  double frequency_penalty = 0;   ///< and this for each time that it stands there.
  std::map<Token, float> biases;  ///< Are added to logits.
};

/// The settings on which a checkpoint may have an opinion, and a user another.
struct SamplingWishes {
  std::optional<double> temperature;
  std::optional<int64_t> top_k;
  std::optional<double> top_p, min_p, repetition_penalty;

  Sampling applied_to(Sampling sampling) const;
};

/// Throws UsageError for settings out of range.
void check_sampling(const Sampling& sampling);

}  // namespace hexport
