#pragma once

#include <cstdint>
#include <vector>

#include "core/base/span.h"

namespace hexport {

/// A graph that always takes `tokens` new tokens, padded if need be, beside at most context - tokens past ones.
struct StepCost {
  int64_t tokens;
  uint64_t cost;
  int64_t context;
};

struct PlannedStep {
  size_t variant;
  int64_t count;  ///< Of real tokens.

  friend bool operator==(const PlannedStep&, const PlannedStep&) = default;
};

/// The cheapest steps that feed `count` tokens after `length` others; none if the variants cannot.
std::vector<PlannedStep> plan_steps(Span<const StepCost> variants, int64_t length, int64_t count);

}  // namespace hexport
