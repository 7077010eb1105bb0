#include "runtime/generation/rope.h"

#include <cmath>
#include <numbers>

namespace hexport {
namespace {

std::pair<Tensor, Tensor> cos_and_sin(const std::vector<float>& frequencies, int64_t first, int64_t count,
                                      int64_t copies) {
  Tensor cos({DType::kF32, {count, std::ssize(frequencies) * copies}}), sin(cos.type());
  size_t at = 0;
  for (int64_t row = 0; row < count * copies; ++row) {
    const int64_t position = first + row / copies;
    for (const float frequency : frequencies) {
      const float angle = static_cast<float>(position) * frequency;
      cos.writable()[at] = std::cos(angle);
      sin.writable()[at++] = std::sin(angle);
    }
  }
  return {cos, sin};
}

}  // namespace

std::vector<float> RopeSettings::frequencies() const {
  std::vector<float> result;
  for (int64_t channel = 0; channel < head_size; channel += 2) {
    const double plain = std::pow(double{theta}, -static_cast<double>(channel) / head_size);
    const double turns = plain * original_context / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - low_turns) / (high_turns - low_turns), 0.0, 1.0);
    result.push_back(static_cast<float>(plain * (speeds.empty() ? kept + (1 - kept) / factor : speeds[channel / 2])));
  }
  return result;
}

RopeSettings RopeSettings::for_length(int64_t tokens) const {
  RopeSettings settings = *this;
  if (!long_speeds.empty() && tokens > original_context) settings.speeds = long_speeds;
  return settings;
}

RopeAngles::RopeAngles(const RopeSettings& settings, int64_t first, int64_t count, int64_t copies)
    : window(settings.window) {
  std::tie(cos, sin) = cos_and_sin(settings.frequencies(), first, count, copies);
  const RopeSettings local{settings.head_size, settings.local_theta};
  std::tie(local_cos, local_sin) =
      settings.local_theta > 0 ? cos_and_sin(local.frequencies(), first, count, copies) : std::pair(cos, sin);
}

}  // namespace hexport
