#include "tasks/predictions/draw.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tasks/predictions/canvas.h"

namespace hexport {
namespace {

/// Steps of the golden ratio keep any run of hues far apart.
Rgb colour_of(int32_t index) {
  const double hue = 0.6 + index * std::numbers::phi, brightness = index % 3 == 2 ? 190 : 255;
  Rgb colour{};
  for (size_t channel = 0; channel < colour.size(); ++channel) {
    const double wave = std::cos(2 * std::numbers::pi * (hue - static_cast<double>(channel) / 3));
    colour[channel] = static_cast<uint8_t>(brightness * std::clamp(0.55 + 0.6 * wave, 0.1, 1.0));
  }
  return colour;
}

Rgb mixed(Rgb from, Rgb to, float share) {
  for (size_t channel = 0; channel < from.size(); ++channel)
    from[channel] = static_cast<uint8_t>(static_cast<float>(from[channel]) +
                                         static_cast<float>(to[channel] - from[channel]) * share);
  return from;
}

/// The best are drawn last, and all tags after all boxes, so that what matters most is on top.
void draw_boxes(Image& photo, const std::vector<Detection>& detections, const std::vector<std::string>& labels) {
  Canvas canvas(photo);
  const auto corners = [&](const Box& box) {
    const auto pixel = [](float at, int most) {
      return static_cast<int>(std::clamp(at, 0.0f, static_cast<float>(most)));
    };
    return std::array{pixel(box[0], photo.width), pixel(box[1], photo.height), pixel(box[2], photo.width),
                      pixel(box[3], photo.height)};
  };
  std::for_each(detections.rbegin(), detections.rend(), [&](const Detection& each) {
    const auto [left, top, right, bottom] = corners(each.box);
    const Rgb colour = colour_of(each.index);
    for (const int x : {left, right - canvas.unit()}) canvas.fill(x, top, x + canvas.unit(), bottom, colour);
    for (const int y : {top, bottom - canvas.unit()}) canvas.fill(left, y, right, y + canvas.unit(), colour);
  });
  std::for_each(detections.rbegin(), detections.rend(), [&](const Detection& each) {
    canvas.tag(corners(each.box)[0], corners(each.box)[1] - canvas.tag_height(),
               fmt::format("{} {:.0f}%", label_of(each.index, labels), 100 * each.score), colour_of(each.index));
  });
}

void draw_mask(Image& photo, const Tensor& mask, const std::vector<std::string>& labels) {
  const std::vector<RankedClass> classes = classes_in(mask);
  std::vector<Rgb> colours(std::ranges::max(classes, {}, &RankedClass::index).index + 1);
  for (const RankedClass& each : classes) colours[each.index] = colour_of(each.index);
  for (uint8_t* pixel = photo.rgb.data(); const uint16_t index : mask.values<uint16_t>())
    pixel = std::ranges::copy(mixed({pixel[0], pixel[1], pixel[2]}, colours[index], 0.5f), pixel).out;

  Canvas canvas(photo);
  for (int top = 0; const auto& [index, share] : classes) {
    if (top > photo.height / 2) break;
    canvas.tag(0, top, fmt::format("{} {:.0f}%", label_of(index, labels), 100 * share), colours[index]);
    top += canvas.tag_height();
  }
}

/// A few outliers at either end saturate, so that the rest keep their contrast.
std::pair<float, float> shown_range(Span<const float> depths) {
  constexpr size_t kSampled = 4099;
  std::vector<float> some;
  for (size_t at = 0; at < kSampled; ++at) some.push_back(depths[at * depths.size() / kSampled]);
  std::erase_if(some, [](float depth) { return !std::isfinite(depth); });
  if (some.empty()) return {0, 0};
  std::ranges::sort(some);
  return {some[some.size() / 100], some[some.size() - 1 - some.size() / 100]};
}

Image with_depth(const Image& photo, const Tensor& depth) {
  constexpr Rgb kRamp[] = {{8, 6, 38}, {84, 22, 120}, {186, 56, 92}, {246, 140, 40}, {252, 244, 170}};
  constexpr size_t kLast = std::size(kRamp) - 1;
  const auto [low, high] = shown_range(depth.values());
  Image map = Image::black(photo.width, photo.height);
  for (uint8_t* pixel = map.rgb.data(); const float value : depth.values()) {
    const float at = value > low ? std::min(1.0f, (value - low) / (high - low)) * kLast : 0;
    const size_t step = std::min(static_cast<size_t>(at), kLast - 1);
    pixel = std::ranges::copy(mixed(kRamp[step], kRamp[step + 1], at - static_cast<float>(step)), pixel).out;
  }
  Canvas canvas(map);
  canvas.tag(0, 0, fmt::format("{:.3g}", high), kRamp[kLast]);
  canvas.tag(0, canvas.tag_height(), fmt::format("{:.3g}", low), kRamp[0]);
  return side_by_side(photo, map);
}

}  // namespace

Image draw_prediction(Image photo, const Prediction& prediction, const std::vector<std::string>& labels) {
  if (prediction.depth.present()) return with_depth(photo, prediction.depth);
  prediction.mask.present() ? draw_mask(photo, prediction.mask, labels)
                            : draw_boxes(photo, prediction.detections, labels);
  return photo;
}

}  // namespace hexport
