#include "tasks/text/sampling.h"

#include <cfloat>

#include "support/common/failure.h"

namespace hexport {

Sampling SamplingWishes::applied_to(Sampling sampling) const {
  sampling.temperature = temperature.value_or(sampling.temperature);
  sampling.top_k = top_k.value_or(sampling.top_k);
  sampling.top_p = top_p.value_or(sampling.top_p);
  sampling.min_p = min_p.value_or(sampling.min_p);
  sampling.repetition_penalty = repetition_penalty.value_or(sampling.repetition_penalty);
  return sampling;
}

void check_sampling(const Sampling& sampling) {
  const auto require = [](const char* name, double value, double least, double most) {
    if (value >= least && value <= most) return;
    const std::string range =
        most == DBL_MAX ? fmt::format("{} or more", least) : fmt::format("from {} to {}", least, most);
    throw UsageError(fmt::format("{} must be {}: not {}", name, range, value));
  };
  require("the temperature", sampling.temperature, 0, DBL_MAX);
  require("top-k", static_cast<double>(sampling.top_k), 0, DBL_MAX);
  require("top-p", sampling.top_p, 0, 1);
  require("min-p", sampling.min_p, 0, 1);
  require("the repetition penalty", sampling.repetition_penalty, 0.01, 100);
  require("the presence penalty", sampling.presence_penalty, -2, 2);
  require("the frequency penalty", sampling.frequency_penalty, -2, 2);
  for (const auto& [token, bias] : sampling.biases) require("a logit's bias", bias, -100, 100);
}

}  // namespace hexport
