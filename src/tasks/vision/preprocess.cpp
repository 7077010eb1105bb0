#include "tasks/vision/preprocess.h"

#include <cmath>

#include "support/common/failure.h"
#include "tasks/vision/resample.h"

namespace hexport {
namespace {

void check_side(const char* name, int side, int least) {
  if (side < least || side > kMaxInputSide) {
    fail("preprocessing: the {} is {}, but must be from {} to {}", name, side, least, kMaxInputSide);
  }
}

std::pair<AxisPlan, AxisPlan> plan_axes(ImageSize photo, const Preprocessing& steps) {
  validate(steps);
  const double fit = std::min(1.0 * steps.width / photo.width, 1.0 * steps.height / photo.height);
  const auto resized = [&](int64_t side, int exact) -> int64_t {
    if (steps.letterbox) return std::max<int64_t>(std::llrint(static_cast<double>(side) * fit), 1);
    if (exact != 0) return exact;
    return steps.shortest_edge == 0 ? side : side * steps.shortest_edge / std::min(photo.width, photo.height);
  };
  return {{resized(photo.width, steps.resize_width), steps.width, steps.crop_rounds_to_even},
          {resized(photo.height, steps.resize_height), steps.height, steps.crop_rounds_to_even}};
}

/// Turns interleaved levels into the network's planes.
template <class Level>
Tensor normalized(const std::vector<Level>& levels, const Preprocessing& steps) {
  Tensor input({DType::kF32, {1, Image::kChannels, steps.height, steps.width}});
  const int64_t pixels = int64_t{steps.width} * steps.height;
  std::array<float, Image::kChannels> gain, bias;
  for (int channel = 0; channel < Image::kChannels; ++channel) {
    gain[channel] = steps.rescale / steps.std[channel];
    bias[channel] = -steps.mean[channel] / steps.std[channel];
  }
  // A row at a time, so that a large image is read from memory once and not for each plane.
  std::vector<float> row(steps.width * Image::kChannels);
  for (int64_t y = 0; y < steps.height; ++y) {
    std::copy_n(&levels[y * row.size()], row.size(), row.begin());
    for (int channel = 0; channel < Image::kChannels; ++channel) {
      const Span<float> line = input.writable().subspan(channel * pixels + y * steps.width, steps.width);
      for (int64_t x = 0; x < steps.width; ++x)
        line[x] = row[x * Image::kChannels + channel] * gain[channel] + bias[channel];
    }
  }
  return input;
}

}  // namespace

void validate(const Preprocessing& steps) {
  check_side("input's width", steps.width, 1);
  check_side("input's height", steps.height, 1);
  const bool exact = steps.resize_width != 0 || steps.resize_height != 0;
  check_side("resized width", steps.resize_width, exact ? 1 : 0);
  check_side("resized height", steps.resize_height, exact ? 1 : 0);
  check_side("shortest edge", steps.shortest_edge, 0);
  if (exact && steps.shortest_edge != 0) fail("preprocessing: both an exact size and a shortest edge are given");
  if (steps.filter >= Filter::kCount) {
    fail("preprocessing: there is no resampling filter number {}", static_cast<int>(steps.filter));
  }
  if (!std::isnormal(steps.rescale)) fail("preprocessing: cannot rescale by {}", steps.rescale);
  for (int channel = 0; channel < Image::kChannels; ++channel) {
    if (!std::isfinite(steps.mean[channel]) || !std::isnormal(steps.std[channel])) {
      fail("preprocessing: cannot normalize with a mean of {} and a standard deviation of {}", steps.mean[channel],
           steps.std[channel]);
    }
  }
}

Preprocessing stretched_to(Preprocessing steps, int width, int height) {
  steps.width = steps.resize_width = width;
  steps.height = steps.resize_height = height;
  steps.shortest_edge = 0;
  steps.letterbox = false;
  return steps;
}

Preprocessing letterboxed(Preprocessing steps) {
  steps.resize_width = steps.resize_height = steps.shortest_edge = 0;
  steps.filter = Filter::kBilinear;
  steps.letterbox = true;
  return steps;
}

Framing framing_of(std::optional<ImageSize> photo, const Preprocessing& steps) {
  if (!photo) return {{steps.width, steps.width}, {steps.height, steps.height}};
  const auto axis = [](int side, const AxisPlan& plan) {
    const double start = static_cast<double>(-plan.offset()) / plan.kept;
    return Framing::Axis{side, plan.kept, start, start + static_cast<double>(plan.resized) / plan.kept};
  };
  const auto [x, y] = plan_axes(*photo, steps);
  return {axis(photo->width, x), axis(photo->height, y)};
}

Tensor preprocess(const Image& photo, const Preprocessing& steps) {
  check_image(photo);
  const auto [x, y] = plan_axes(photo.size(), steps);
  if (steps.letterbox) return normalized(letterbox(photo, x, y).rgb, steps);
  if (x.leaves_alone(photo.width) && y.leaves_alone(photo.height)) return normalized(photo.rgb, steps);
  const Levels levels = steps.resize_in_float ? Levels::kFractional : Levels::kWhole;
  return normalized(resample(photo, x, y, steps.filter, levels), steps);
}

Image network_view(const Image& photo, const Preprocessing& steps) {
  check_image(photo);
  const auto [x, y] = plan_axes(photo.size(), steps);
  return steps.letterbox ? letterbox(photo, x, y) : resize(photo, x, y, steps.filter);
}

}  // namespace hexport
