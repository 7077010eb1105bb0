#include "tasks/predictions/ranking.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/common/collect.h"

namespace hexport {

std::vector<float> softmax_of(Span<const float> logits) {
  const double largest = std::ranges::max(logits);
  const std::vector<double> weights = collect(logits, [&](float logit) { return std::exp(logit - largest); });
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  return collect(weights, [&](double weight) { return static_cast<float>(weight / total); });
}

std::vector<float> sigmoids_of(Span<const float> logits) {
  return collect(logits, [](float logit) { return 1 / (1 + std::exp(-logit)); });
}

std::vector<RankedClass> top_classes(Span<const float> scores, Span<const float> probabilities, size_t most) {
  std::vector<RankedClass> top;
  for (int32_t index = 0; index < std::ssize(scores); ++index) {
    const auto is_worse = [&](const RankedClass& other) { return scores[other.index] < scores[index]; };
    top.insert(std::ranges::find_if(top, is_worse), {index, probabilities[index]});
    if (top.size() > most) top.pop_back();
  }
  return top;
}

}  // namespace hexport
