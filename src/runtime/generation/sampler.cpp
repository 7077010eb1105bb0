#include "runtime/generation/sampler.h"

#include <cmath>
#include <numbers>

#include "support/common/failure.h"
#include "support/common/tensor.h"

namespace hexport {
namespace {

struct Choice {
  Token token;
  double weight;
};

/// A total order, so that every sorting algorithm gives the same result.
bool likelier(const Choice& a, const Choice& b) {
  return a.weight != b.weight ? a.weight > b.weight : a.token < b.token;
}

/// e^x for x <= 0, to 1e-12, from operations that IEEE 754 fixes. C libraries differ in the last bit of theirs.
double portable_exp(double x) {
  constexpr double kNegligible = -700;  // Still a normal double.
  constexpr int kTerms = 10;
  if (x < kNegligible) return 0;
  const double twos = std::round(x * std::numbers::log2e);
  const double rest = x - twos * std::numbers::ln2;
  double series = 1;
  for (int term = kTerms; term > 0; --term) series = 1 + series * rest / term;
  return std::ldexp(series, static_cast<int>(twos));
}

Token likeliest(Span<const float> logits) {
  const auto best = std::ranges::max_element(logits);
  if (!std::isfinite(*best) || has_nan(logits)) {
    fail("the model's logits are not finite\n  check it with `hexport verify`, or compile it at a higher precision");
  }
  return static_cast<Token>(best - logits.begin());
}

/// With the logits as their weights, and in order if there is a `count`. Those that are ruled out are left out.
std::vector<Choice> top_choices(Span<const float> logits, int64_t count) {
  std::vector<Choice> choices;
  const auto keep_best = [&] {
    const auto end = choices.begin() + std::min(count, std::ssize(choices));
    std::ranges::partial_sort(choices, end, likelier);
    choices.erase(end, choices.end());
  };
  const bool limits = count > 0 && count < std::ssize(logits);
  float floor = -HUGE_VALF;  // Most tokens are below the worst that is still in the running.
  for (Token token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] <= floor) continue;
    choices.push_back({token, logits[token]});
    if (limits && std::ssize(choices) == 4 * count) keep_best(), floor = static_cast<float>(choices.back().weight);
  }
  if (limits) keep_best();
  return choices;
}

double total_weight(const std::vector<Choice>& choices) {
  double total = 0;
  for (const Choice& choice : choices) total += choice.weight;
  return total;
}

/// The first choice at which the running weight reaches `weight`, or else the last.
size_t index_reaching(const std::vector<Choice>& choices, double weight) {
  size_t index = 0;
  for (double sum = choices[0].weight; sum < weight && index + 1 < choices.size();) sum += choices[++index].weight;
  return index;
}

void keep_nucleus(std::vector<Choice>& choices, double share) {
  const double total = total_weight(choices);
  // Choices this light cannot add up to what is to be dropped, and most are: that spares sorting a vocabulary.
  const double light = (1 - share) * total / static_cast<double>(choices.size());
  std::erase_if(choices, [&](const Choice& choice) { return choice.weight < light; });
  std::ranges::sort(choices, likelier);
  choices.resize(index_reaching(choices, share * total) + 1);
}

}  // namespace

Sampler::Sampler(const Sampling& sampling) : sampling_(sampling), random_(sampling.seed) { check_sampling(sampling); }

void Sampler::start(Span<const Position> prompt) {
  counts_.clear();
  if (sampling_.repetition_penalty == 1) return;
  for (const Position& position : prompt) counts_[position.token] = 0;
}

void Sampler::push(Token token) {
  if (sampling_.repetition_penalty != 1 || sampling_.presence_penalty != 0 || sampling_.frequency_penalty != 0)
    ++counts_[token];
}

Span<const float> Sampler::adjusted(Span<const float> logits, Span<const uint8_t> allowed) {
  if (counts_.empty() && sampling_.biases.empty() && allowed.empty()) return logits;
  adjusted_.assign(logits.begin(), logits.end());
  const auto exists = [&](Token token) { return token >= 0 && token < std::ssize(logits); };
  for (const auto& [token, bias] : sampling_.biases) {
    if (exists(token)) adjusted_[token] += bias;
  }
  for (const auto penalty = static_cast<float>(sampling_.repetition_penalty); const auto& [token, count] : counts_) {
    if (!exists(token)) continue;
    float& logit = adjusted_[token];
    logit = logit < 0 ? logit * penalty : logit / penalty;
    if (count > 0)
      logit -=
          static_cast<float>(sampling_.presence_penalty + sampling_.frequency_penalty * static_cast<double>(count));
  }
  constexpr float kAdded[] = {-HUGE_VALF, 0};
  for (size_t token = 0; token < allowed.size(); ++token) adjusted_[token] += kAdded[allowed[token]];
  return adjusted_;
}

Token Sampler::draw(Span<const float> logits, Span<const uint8_t> allowed) {
  logits = adjusted(logits, allowed);
  const Token best = likeliest(logits);
  if (sampling_.temperature == 0) return best;
  std::vector<Choice> choices = top_choices(logits, sampling_.top_k);
  for (Choice& choice : choices) choice.weight = portable_exp((choice.weight - logits[best]) / sampling_.temperature);
  if (sampling_.top_p < 1) keep_nucleus(choices, sampling_.top_p);
  std::erase_if(choices, [&](const Choice& choice) { return choice.weight < sampling_.min_p; });
  const double fraction = static_cast<double>((random_() >> 11) + 1) * 0x1p-53;  // Above 0, and at most 1.
  return choices[index_reaching(choices, fraction * total_weight(choices))].token;
}

std::vector<TokenScore> score_tokens(Span<const float> logits, Token chosen, int64_t alternatives) {
  const float largest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  const auto score = [&](Token token) {
    return TokenScore{token, static_cast<float>(logits[token] - largest - std::log(total))};
  };
  std::vector<TokenScore> scores{score(chosen)};
  if (alternatives == 0) return scores;
  std::vector<Choice> best = top_choices(logits, alternatives);
  std::ranges::sort(best, likelier);
  for (const Choice& choice : best) scores.push_back(score(choice.token));
  return scores;
}

}  // namespace hexport
