#include "runtime/generation/rope.h"

#include <cmath>
#include <numbers>

namespace hexport {

std::vector<float> RopeSettings::frequencies() const {
  std::vector<float> result;
  for (int64_t channel = 0; channel < head_size; channel += 2) {
    const double plain = std::pow(double{theta}, -static_cast<double>(channel) / head_size);
    const double turns = plain * original_context / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - low_turns) / (high_turns - low_turns), 0.0, 1.0);
    result.push_back(static_cast<float>(plain * (kept + (1 - kept) / factor)));
  }
  return result;
}

RopeAngles::RopeAngles(const RopeSettings& settings, int64_t first, int64_t count, int64_t copies)
    : cos({DType::kF32, {count, settings.head_size / 2 * copies}}), sin(cos.type()) {
  const std::vector<float> frequencies = settings.frequencies();
  size_t at = 0;
  for (int64_t row = 0; row < count * copies; ++row) {
    const int64_t position = first + row / copies;
    for (const float frequency : frequencies) {
      const float angle = static_cast<float>(position) * frequency;
      cos.writable()[at] = std::cos(angle);
      sin.writable()[at++] = std::sin(angle);
    }
  }
}

}  // namespace hexport
