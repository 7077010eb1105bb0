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

/// With the logits as their weights.
std::vector<Choice> top_choices(Span<const float> logits, int64_t count) {
  std::vector<Choice> choices;
  choices.reserve(logits.size());
  for (Token token = 0; token < std::ssize(logits); ++token) choices.push_back({token, logits[token]});
  if (count > 0 && count < std::ssize(choices)) {
    std::ranges::partial_sort(choices, choices.begin() + count, likelier);
    choices.resize(count);
  }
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

void check_sampling(const Sampling& sampling) {
  if (!std::isfinite(sampling.temperature) || sampling.temperature < 0) {
    throw UsageError(fmt::format("the temperature must be 0 or more: not {}", sampling.temperature));
  }
  if (sampling.top_k < 0) throw UsageError(fmt::format("top-k must be 0 or more: not {}", sampling.top_k));
  if (std::isnan(sampling.top_p) || sampling.top_p < 0 || sampling.top_p > 1) {
    throw UsageError(fmt::format("top-p must be from 0 to 1: not {}", sampling.top_p));
  }
}

Sampler::Sampler(const Sampling& sampling) : sampling_(sampling), random_(sampling.seed) { check_sampling(sampling); }

Token Sampler::draw(Span<const float> logits) {
  const Token best = likeliest(logits);
  if (sampling_.temperature == 0) return best;
  std::vector<Choice> choices = top_choices(logits, sampling_.top_k);
  for (Choice& choice : choices) choice.weight = portable_exp((choice.weight - logits[best]) / sampling_.temperature);
  if (sampling_.top_p < 1) keep_nucleus(choices, sampling_.top_p);
  const double fraction = static_cast<double>((random_() >> 11) + 1) * 0x1p-53;  // Above 0, and at most 1.
  return choices[index_reaching(choices, fraction * total_weight(choices))].token;
}

}  // namespace hexport
