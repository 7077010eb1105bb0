#pragma once

#include <vector>

#include "core/base/span.h"

namespace hexport {

struct RankedClass {
  int32_t index = 0;
  float probability = 0;
};

std::vector<float> softmax_of(Span<const float> logits);
std::vector<float> sigmoids_of(Span<const float> logits);

/// The classes with the highest scores, the best first. Probabilities may round to equals where scores do not.
std::vector<RankedClass> top_classes(Span<const float> scores, Span<const float> probabilities, size_t most);

}  // namespace hexport
