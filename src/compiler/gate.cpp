#include "compiler/gate.h"

#include <fmt/core.h>

namespace hexport {
namespace {

constexpr Gate kFeatureGate{0.998};

// Only the order of the top scores matters to a classifier, so it can bear more. Some answers are near ties that any
// rounding may flip, and with fewer inputs than this one flip would fail the gate.
constexpr Gate kClassifierGate{0.995, 0.9};
constexpr size_t kLeastInputsForTop1 = 10;

}  // namespace

Gate Gate::of(const SourceModel& model, std::optional<double> min_cosine) {
  return min_cosine ? Gate{*min_cosine} : is_classifier(model) ? kClassifierGate : kFeatureGate;
}

std::optional<std::string> Gate::shortfall(const Score& score) const {
  if (score.agreements.empty()) return std::nullopt;
  if (const Agreement& worst = score.worst(); worst.cosine < cosine) {
    return fmt::format("{} has a cosine of {:.5f} with the float model, below {}", worst.label(), worst.cosine, cosine);
  }
  if (score.top1 && *score.top1 < top1 && score.samples >= kLeastInputsForTop1) {
    return fmt::format("only {:.0f}% of the answers are the float model's, below {:.0f}%", 100 * *score.top1,
                       100 * top1);
  }
  return std::nullopt;
}

bool Gate::is_safely_met(const Score& score) const {
  return !shortfall(score) && std::ranges::all_of(score.agreements, [&](const Agreement& agreement) {
    return agreement.cosine - 2 * agreement.standard_error >= cosine;
  });
}

}  // namespace hexport
