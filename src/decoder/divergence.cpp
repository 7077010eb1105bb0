#include "decoder/divergence.h"

#include <cmath>

namespace hexport {
namespace {

/// The logits that predict each token from `first` on.
std::vector<float> predictions(Decoder& decoder, Span<const Token> excerpt, size_t first, size_t singly) {
  decoder.rewind(0);
  const size_t at_once = std::max(excerpt.size() - 1 - singly, first);
  const Tensor opening = decoder.feed(excerpt.first(at_once), Decoder::Logits::kAll);
  std::vector<float> logits(opening.values().begin() + (first - 1) * decoder.vocabulary(), opening.values().end());
  for (size_t at = at_once; at + 1 < excerpt.size(); ++at)
    std::ranges::copy(decoder.feed(excerpt.subspan(at, 1)).values(), std::back_inserter(logits));
  return logits;
}

/// A distribution over tokens.
struct Prediction {
  explicit Prediction(Span<const float> row) : logits(row), top(std::ranges::max_element(row) - row.begin()) {
    double sum = 0;
    for (const float logit : logits) sum += std::exp(logit - logits[top]);
    log_total = logits[top] + static_cast<float>(std::log(sum));
  }

  float log_probability(size_t token) const { return logits[token] - log_total; }

  Span<const float> logits;
  ptrdiff_t top;
  float log_total;
};

}  // namespace

Divergence measure_divergence(Decoder& compiled, Decoder& reference, const Excerpts& excerpts, Reporter& reporter,
                              size_t singly) {
  Divergence sum;
  for (size_t index = 0; index < excerpts.size(); ++index) {
    reporter.progress("comparing with the float model", index, excerpts.size(), Reporter::Unit::kItems);
    const std::vector<Token>& excerpt = excerpts[index];
    const size_t first = std::min(excerpt.size() / 2 + 1, excerpt.size() - 1), width = reference.vocabulary();
    const std::vector<float> ours = predictions(compiled, excerpt, first, singly),
                             theirs = predictions(reference, excerpt, first, 0);
    for (size_t row = 0; first + row < excerpt.size(); ++row, ++sum.positions) {
      const Prediction q({&ours[row * width], width}), p({&theirs[row * width], width});
      for (size_t token = 0; token < width; ++token)
        sum.kl += std::exp(p.log_probability(token)) * (p.log_probability(token) - q.log_probability(token));
      sum.same_top_token += p.top == q.top;
      sum.perplexity -= q.log_probability(excerpt[first + row]);
      sum.float_perplexity -= p.log_probability(excerpt[first + row]);
    }
  }
  reporter.progress("comparing with the float model", excerpts.size(), excerpts.size(), Reporter::Unit::kItems);
  const auto count = static_cast<double>(sum.positions);
  return {sum.positions, std::max(sum.kl / count, 0.0), sum.same_top_token / count, std::exp(sum.perplexity / count),
          std::exp(sum.float_perplexity / count)};
}

}  // namespace hexport
