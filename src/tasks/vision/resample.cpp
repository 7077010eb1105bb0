#include "tasks/vision/resample.h"

#include <cmath>
#include <cstring>
#include <numbers>

namespace hexport {
namespace {

constexpr int kChannels = Image::kChannels;

/// Of fixed-point weights: sums of 8-bit levels must fit 32 bits, with room for overshoot.
constexpr int kMostWeightBits = 22;

/// One pixel in a vector register. The fourth lane holds whatever follows the pixel in memory, and is ignored.
using Pixel = float __attribute__((vector_size(16)));

double sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

double radius_of(Filter filter) {
  switch (filter) {
    case Filter::kLanczos: return 3;
    case Filter::kBicubic: return 2;
    case Filter::kBilinear:
    case Filter::kHamming: return 1;
    default: return 0.5;
  }
}

/// The filter's value at a distance from its centre.
double weight_at(Filter filter, double distance) {
  const double x = std::abs(distance);
  if (x > radius_of(filter)) return 0;
  switch (filter) {
    case Filter::kLanczos: return sinc(x) * sinc(x / 3);
    case Filter::kBicubic: return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;  // Keys'.
    case Filter::kBilinear: return 1 - x;
    case Filter::kHamming: return sinc(x) * (0.54 + 0.46 * std::cos(std::numbers::pi * x));
    default: return 1;
  }
}

/// The neighbouring source pixels whose weighted sum is one resized pixel.
struct Window {
  int position = 0;  ///< Of that pixel in the output.
  int first = 0;
  std::vector<double> exact;
  std::vector<float> weights;

  int end() const { return first + static_cast<int>(exact.size()); }
};

Window window_of(int64_t index, int source, int64_t resized, Filter filter) {
  const double scale = static_cast<double>(source) / static_cast<double>(resized);
  const double centre = (static_cast<double>(index) + 0.5) * scale;
  if (filter == Filter::kNearest || source == resized) return {.first = static_cast<int>(centre), .exact = {1}};

  const double stretch = std::max(scale, 1.0);  // Widening the filter when shrinking is what antialiases.
  const double reach = radius_of(filter) * stretch;
  Window window = {.first = std::max(static_cast<int>(std::lround(centre - reach)), 0)};
  const int end = std::min(static_cast<int>(std::lround(centre + reach)), source);
  double total = 0;
  for (int at = window.first; at < end; ++at) {
    total += window.exact.emplace_back(weight_at(filter, (at + 0.5 - centre) / stretch));
  }
  for (double& weight : window.exact) weight /= total;
  return window;
}

/// PyTorch resizes eight-bit images with 16-bit weights, scaled by the largest power of two that lets them all fit.
/// Unless ours are rounded alike, the errors of the two passes can add up to two levels.
double fixed_point_scale(double largest_weight) {
  constexpr double kLargestScale = 1 << kMostWeightBits;
  double scale = 1;
  while (scale < kLargestScale && std::round(largest_weight * scale * 2) <= INT16_MAX) scale *= 2;
  return scale;
}

/// The windows of the pixels that are kept and are not padding, in order.
std::vector<Window> windows_along(int source, AxisPlan plan, Filter filter, Levels levels) {
  const int64_t offset = plan.offset();
  // The border's window counts even if it is cropped away: being cut short, it has the largest weights.
  double largest = std::ranges::max(window_of(0, source, plan.resized, filter).exact);
  std::vector<Window> windows;
  for (int64_t index = std::max<int64_t>(offset, 0); index < std::min(offset + plan.kept, plan.resized); ++index) {
    Window& window = windows.emplace_back(window_of(index, source, plan.resized, filter));
    window.position = static_cast<int>(index - offset);
    largest = std::max(largest, std::ranges::max(window.exact));
  }
  const double scale = fixed_point_scale(largest);
  for (Window& window : windows) {
    for (const double weight : window.exact) {
      window.weights.push_back(levels == Levels::kWhole ? std::round(weight * scale) / scale : weight);
    }
  }
  return windows;
}

/// Rounds halves up, as the fixed-point arithmetic does.
void round_to_whole_levels(Span<float> values) {
  for (float& value : values) {
    const float raised = value + 0.5f;
    value = static_cast<float>(std::clamp(static_cast<int>(raised), 0, 255));
  }
}

/// Resizes the rows of an image one at a time.
class RowResizer {
 public:
  RowResizer(const Image& image, std::vector<Window> windows, int width)
      : image_(image),
        windows_(std::move(windows)),
        source_(image.width * kChannels + 1),  // One more for the last Pixel's fourth lane.
        resized_(width * kChannels) {}

  /// Valid until the next call.
  Span<float> operator()(int y) {
    const int first = windows_.front().first;
    std::copy(image_.pixel(first, y), image_.pixel(windows_.back().end(), y), &source_[first * kChannels]);
    for (const Window& window : windows_) {
      const float* source = &source_[window.first * kChannels];
      Pixel sum = {};
      for (const float weight : window.weights) {
        Pixel pixel;
        std::memcpy(&pixel, source, sizeof pixel);
        sum += pixel * weight;
        source += kChannels;
      }
      std::memcpy(&resized_[window.position * kChannels], &sum, kChannels * sizeof(float));
    }
    return resized_;
  }

 private:
  const Image& image_;
  std::vector<Window> windows_;
  std::vector<float> source_;
  std::vector<float> resized_;
};

/// A window with Pillow's weights. Their sums have too many bits for a float, so these are integers.
struct FixedWindow {
  static constexpr int32_t kHalf = 1 << (kMostWeightBits - 1);

  FixedWindow(int index, int source, int resized, Filter filter) {
    const Window window = window_of(index, source, resized, filter);
    first = window.first;
    for (const double weight : window.exact)
      weights.push_back(static_cast<int32_t>(std::lround(std::ldexp(weight, kMostWeightBits))));
  }

  static uint8_t level_of(int32_t sum) { return std::clamp((sum + kHalf) >> kMostWeightBits, 0, 255); }

  int first;
  std::vector<int32_t> weights;
};

Image pillow_across(const Image& image, int width, Filter filter) {
  std::vector<FixedWindow> windows;
  windows.reserve(width);
  for (int x = 0; x < width; ++x) windows.emplace_back(x, image.width, width, filter);
  Image resized = Image::black(width, image.height);
  uint8_t* output = resized.rgb.data();
  for (int y = 0; y < image.height; ++y) {
    for (const FixedWindow& window : windows) {
      const uint8_t* source = image.pixel(window.first, y);
      int32_t sums[kChannels] = {};
      for (const int32_t weight : window.weights) {
        for (int32_t& sum : sums) sum += *source++ * weight;
      }
      output = std::ranges::transform(sums, output, FixedWindow::level_of).out;
    }
  }
  return resized;
}

Image pillow_down(const Image& image, int height, Filter filter) {
  Image resized = Image::black(image.width, height);
  std::vector<int32_t> sums(image.width * kChannels);
  for (int y = 0; y < height; ++y) {
    const FixedWindow window(y, image.height, height, filter);
    const uint8_t* source = image.pixel(0, window.first);
    std::ranges::fill(sums, 0);
    for (const int32_t weight : window.weights) {
      for (int32_t& sum : sums) sum += *source++ * weight;
    }
    std::ranges::transform(sums, resized.pixel(0, y), FixedWindow::level_of);
  }
  return resized;
}

}  // namespace

std::vector<float> resample(const Image& image, AxisPlan x, AxisPlan y, Filter filter, Levels levels) {
  RowResizer resize_row(image, windows_along(image.width, x, filter, levels), x.kept);
  const std::vector<Window> windows = windows_along(image.height, y, filter, levels);
  const size_t row_size = x.kept * kChannels;
  std::vector<float> output(row_size * y.kept);

  // Each source row is added to the output rows whose windows hold it, so no half-resized image is ever stored.
  auto unfinished = windows.begin();
  for (int source = windows.front().first; source < windows.back().end(); ++source) {
    while (unfinished->end() <= source) ++unfinished;
    if (unfinished->first > source) continue;
    const Span<float> row = resize_row(source);
    if (levels == Levels::kWhole) round_to_whole_levels(row);
    for (auto window = unfinished; window != windows.end() && window->first <= source; ++window) {
      const float weight = window->weights[source - window->first];
      float* sums = &output[window->position * row_size];
      for (size_t at = 0; at < row_size; ++at) sums[at] += row[at] * weight;
    }
  }
  if (levels == Levels::kWhole) round_to_whole_levels(output);
  return output;
}

Image resize(const Image& image, AxisPlan x, AxisPlan y, Filter filter) {
  const std::vector<float> levels = resample(image, x, y, filter, Levels::kWhole);
  return {x.kept, y.kept, {levels.begin(), levels.end()}};
}

Image resize_as_pillow(const Image& image, ImageSize size, Filter filter) {
  // The order matters, as each pass rounds. Before version 13, Pillow went across first for all but slivers.
  const int rows_lost = image.height - size.height, columns_lost = image.width - size.width;
  if (rows_lost > std::max(0, 2 * columns_lost))
    return pillow_across(pillow_down(image, size.height, filter), size.width, filter);
  return pillow_down(pillow_across(image, size.width, filter), size.height, filter);
}

}  // namespace hexport
