#include "runtime/sessions/byte_guards.h"

#include <numeric>

#include "core/steps/byte_conv.h"
#include "core/steps/byte_images.h"
#include "runtime/sessions/stored_nodes.h"
#include "support/common/failure.h"
#include "support/common/tensor.h"
#include "support/platform/cpu.h"

namespace hexport {
namespace {

Extremes extremes_of(Span<const float> values) {
  return kernels_for(best_isa()).find_extremes(values.data(), std::ssize(values));
}

void check_has_no_nan(const std::string& subject, Span<const float> values) {
  if (!extremes_of(values).finite && has_nan(values)) fail("{} holds NaN, which int8 would take for a number", subject);
}

/// Whether more than a `share` of the codes are clipped, among some that come evenly from all channels.
bool is_clipped(const View& image, ByteEnds ends, int64_t samples, double share) {
  int64_t step = image.count() / samples, clipped = 0;
  while (std::gcd(step, image.shape[3]) != 1) --step;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const uint8_t code = image.as<uint8_t>()[sample * step];
    clipped += code == 0 ? ends.low_is_clipped : code == UINT8_MAX && ends.high_is_clipped;
  }
  return static_cast<double>(clipped) > share * static_cast<double>(samples);
}

/// Photos clip up to a thousandth of an image of a trained MobileNet or EfficientNet, and stripes that clip a thirtieth
/// make its answer wrong. A glance costs a run nothing, and only what it suspects is counted in full. A few channels
/// can be such a share of a small image, which is allowed more.
void check_is_not_clipped(const std::string& layer, ByteEnds ends, const View& image) {
  constexpr int64_t kGlance = 256, kSmallImage = 8192;
  constexpr double kMostShare = 0.025, kMostOfSmallImage = 0.1;
  const double share = image.count() < kSmallImage ? kMostOfSmallImage : kMostShare;
  if (image.count() < kGlance || !is_clipped(image, ends, kGlance, share / 2) ||
      !is_clipped(image, ends, image.count(), share))
    return;
  fail(
      "this input takes '{}' beyond its calibrated range, which would clip it\n  check its units, or compile again "
      "with inputs like it among --calibrate",
      layer);
}

}  // namespace

void check_fits_bytes(const std::string& subject, float low, float high, Span<const float> values) {
  const Extremes seen = extremes_of(values);
  if (seen.finite && seen.low >= low && seen.high <= high) return;
  check_has_no_nan(subject, values);
  const double width = double{high} - low, step = width / UINT8_MAX;
  double squares = 0, most = 0;
  for (const double value : values) {
    const double lost = std::max({low - value, value - high, 0.0});
    squares += lost * lost;
    most = std::max(most, lost);
  }
  if (most <= width / 2 && squares <= step * step * static_cast<double>(values.size())) return;
  refuse_handover(subject, "the calibrated range", low, high, values);
}

void guard_byte_images(const stored::Graph& program, RangeGuards& guards) {
  const StoredNodes nodes(program);
  bool has_bytes = false;
  for (int32_t id = 0; id < nodes.size(); ++id) {
    const std::optional<ByteConv> conv = nodes.as<ByteConv>(id);
    const std::optional<ToBytes> conversion = nodes.as<ToBytes>(id);
    const ByteEnds ends = conv ? conv->ends : conversion ? conversion->ends : ByteEnds();
    has_bytes |= conv.has_value();
    if (ends.low_is_clipped || ends.high_is_clipped)
      guards.emplace(id, std::bind_front(check_is_not_clipped, nodes[id].name()->str(), ends));
  }
  for (int32_t id = 0; id < nodes.size() && has_bytes; ++id) {
    if (nodes[id].role() != stored::Role::Input || DType{nodes[id].dtype()} != DType::kF32 || guards.contains(id))
      continue;
    guards.emplace(id, on_floats(std::bind_front(check_has_no_nan, "the input '" + nodes[id].name()->str() + "'")));
  }
}

}  // namespace hexport
