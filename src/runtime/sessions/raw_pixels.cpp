#include "runtime/sessions/raw_pixels.h"

#include <cmath>
#include <cstring>

#include "support/common/failure.h"

namespace hexport {
namespace {

struct PixelRange {
  float low = HUGE_VALF, high = -HUGE_VALF;

  void include(float value) { low = std::min(low, value), high = std::max(high, value); }
};

PixelRange range_after(const Preprocessing& steps) {
  PixelRange range;
  for (int channel = 0; channel < Image::kChannels; ++channel) {
    for (const float level : {0.f, 255.f})
      range.include((level * steps.rescale - steps.mean[channel]) / steps.std[channel]);
  }
  return range;
}

/// A caller's buffer need not be aligned.
float pixel_at(ByteSpan pixels, size_t index) {
  float value = 0;
  std::memcpy(&value, pixels.data() + index * sizeof value, sizeof value);
  return value;
}

/// Blocks of a fixed length, with no early way out, are what -O2 turns into vector code.
bool any_reaches(ByteSpan pixels, float bound) {
  constexpr size_t kBlock = 64;
  const size_t count = pixels.size() / sizeof(float);
  int reaching = 0;
  size_t first = 0;
  for (; first + kBlock <= count && reaching == 0; first += kBlock) {
    for (size_t offset = 0; offset < kBlock; ++offset) reaching += pixel_at(pixels, first + offset) >= bound;
  }
  for (; first < count && reaching == 0; ++first) reaching += pixel_at(pixels, first) >= bound;
  return reaching != 0;
}

/// Noise, or a sharpened photo, may stray well beyond the normal range, but does so on both sides. Raw levels are
/// hardly ever negative, and those of a frame too dark to stray far are still whole numbers.
bool looks_raw(const PixelRange& found, bool is_whole, const PixelRange& normal) {
  constexpr float kMostOvershoot = 0.25f;  // Of a bicubic or Lanczos resize in floats, at a hard edge.
  constexpr float kFarInRanges = 2, kFarInLevels = 64;
  const float far = normal.high + std::min(kFarInRanges * (normal.high - normal.low), kFarInLevels);
  return found.low >= -kMostOvershoot * found.high && (is_whole || found.high > far);
}

}  // namespace

void refuse_raw_pixels(const Signature& signature, const std::vector<Tensor>& inputs, std::string_view source) {
  if (!signature.preprocessing || inputs.empty() || inputs[0].dtype() != DType::kF32) return;
  const ByteSpan pixels = inputs[0].bytes().span();
  const PixelRange normal = range_after(*signature.preprocessing);
  if (!any_reaches(pixels, normal.high + 1)) return;

  PixelRange found;
  bool is_whole = true;
  for (size_t index = 0; index < pixels.size() / sizeof(float); ++index) {
    const float value = pixel_at(pixels, index);
    if (std::isfinite(value)) found.include(value);
    is_whole = is_whole && value == std::floor(value);
  }
  if (found.high < normal.high + 1 || !looks_raw(found, is_whole, normal)) return;
  fail(
      "{} holds raw pixels, from {:g} to {:g}, but the input '{}' takes normalized pixels, from {:.3g} to {:.3g}\n"
      "  give it the photo itself, or preprocess the array as `hexport inspect --json` describes",
      source, found.low, found.high, signature.inputs[0].name, normal.low, normal.high);
}

}  // namespace hexport
