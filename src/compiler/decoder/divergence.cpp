#include "compiler/decoder/divergence.h"

#include <cmath>

namespace hexport {
namespace {

/// The logits that predict each token from `first` on.
std::vector<float> predictions(Decoder& decoder, Span<const Position> excerpt, size_t first, size_t singly) {
  decoder.rewind(0);
  const size_t at_once = std::max(excerpt.size() - 1 - singly, first);
  const Tensor opening = decoder.feed(excerpt.first(at_once), static_cast<int64_t>(at_once + 1 - first));
  std::vector<float> logits(opening.values().begin(), opening.values().end());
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

  double divergence_of(const Prediction& other) const {
    double sum = 0;
    for (size_t token = 0; token < logits.size(); ++token)
      sum += std::exp(log_probability(token)) * (log_probability(token) - other.log_probability(token));
    return sum;
  }

  Span<const float> logits;
  ptrdiff_t top;
  float log_total;
};

}  // namespace

double kl_between(const Tensor& expected, const Tensor& found) {
  const int64_t width = expected.shape()[-1];
  double sum = 0;
  for (int64_t at = 0; at < expected.count(); at += width)
    sum +=
        Prediction(expected.values().subspan(at, width)).divergence_of(Prediction(found.values().subspan(at, width)));
  return std::max(sum, 0.0) / static_cast<double>(expected.shape().rows());
}

void DivergenceMeter::add(Span<const Position> ours, Span<const Position> theirs, size_t first, size_t singly) {
  const size_t width = reference_.vocabulary();
  const std::vector<float> found = predictions(compiled_, ours, first, singly),
                           expected = predictions(reference_, theirs, first, 0);
  for (size_t row = 0; first + row < theirs.size(); ++row) {
    const Position& next = theirs[first + row];
    if (next.is_embedded()) continue;
    const Prediction q({&found[row * width], width}), p({&expected[row * width], width});
    sum_.kl += p.divergence_of(q);
    sum_.same_top_token += p.top == q.top;
    sum_.perplexity -= q.log_probability(next.token);
    sum_.float_perplexity -= p.log_probability(next.token);
    ++sum_.positions;
  }
}

Divergence DivergenceMeter::mean() const {
  const auto count = static_cast<double>(std::max<size_t>(sum_.positions, 1));
  return {sum_.positions, std::max(sum_.kl / count, 0.0), sum_.same_top_token / count,
          std::exp(sum_.perplexity / count), std::exp(sum_.float_perplexity / count)};
}

Divergence measure_divergence(Decoder& compiled, Decoder& reference, const Excerpts& excerpts, Reporter& reporter,
                              size_t singly) {
  DivergenceMeter meter(compiled, reference);
  for (size_t index = 0; index < excerpts.size(); ++index) {
    reporter.progress("comparing with the float model", index, excerpts.size(), Reporter::Unit::kItems);
    meter.add_second_half(excerpts[index], singly);
  }
  reporter.progress("comparing with the float model", excerpts.size(), excerpts.size(), Reporter::Unit::kItems);
  return meter.mean();
}

}  // namespace hexport
