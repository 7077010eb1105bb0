#include "tasks/vision/pixel_units.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/common/failure.h"

namespace hexport {
namespace {

constexpr float kWhiteLevel = 255;

/// People do divide fractions by 2 or 4, but levels never vary so little.
constexpr float kMostDeviationOfFractions = 8;

bool is_fraction(float value) { return value != 0 && std::abs(value) < 1; }

bool divides_by_white(const Preprocessing& steps) { return std::abs(steps.rescale * kWhiteLevel - 1) < 0.01f; }

}  // namespace

bool is_mean_of_levels(const std::array<float, 3>& mean) {
  return std::ranges::any_of(mean, [](float value) { return std::abs(value) > 1; });
}

Preprocessing in_own_units(Preprocessing steps) {
  const bool has_levels = is_mean_of_levels(steps.mean) || std::ranges::max(steps.std) > kMostDeviationOfFractions;
  if (!has_levels || !divides_by_white(steps)) return steps;
  if (std::ranges::any_of(steps.mean, is_fraction) || std::ranges::any_of(steps.std, is_fraction)) {
    fail(
        "a mean of {} and a standard deviation of {} mix levels, from 0 to 255, with fractions, from 0 to 1\n"
        "  give both in one unit: ImageNet's are 123.675,116.28,103.53 and 58.395,57.12,57.375, or those over 255",
        fmt::join(steps.mean, ","), fmt::join(steps.std, ","));
  }
  if (std::ranges::max(steps.mean) > kWhiteLevel)
    fail("a mean of {} is beyond white\n  give it in levels, from 0 to 255", fmt::join(steps.mean, ","));
  steps.rescale = 1;
  return steps;
}

}  // namespace hexport
