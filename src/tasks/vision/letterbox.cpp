#include <algorithm>
#include <cmath>

#include "tasks/vision/resample.h"

namespace hexport {
namespace {

constexpr int kShareBits = 11;  // Of OpenCV's weights.

/// The two source pixels that a resized one lies between, and their weights.
struct Neighbours {
  int first, second;
  int of_first, of_second;
};

std::vector<Neighbours> neighbours_along(int source, int64_t resized) {
  std::vector<Neighbours> all;
  for (int64_t index = 0; index < resized; ++index) {
    const auto at =
        static_cast<float>((static_cast<double>(index) + 0.5) * source / static_cast<double>(resized) - 0.5);
    const auto first = static_cast<int>(std::floor(at));
    const auto share = static_cast<int>(std::lrint((at - std::floor(at)) * (1 << kShareBits)));
    all.push_back({std::max(first, 0), std::min(first + 1, source - 1), (1 << kShareBits) - share, share});
  }
  return all;
}

}  // namespace

Image letterbox(const Image& image, AxisPlan x, AxisPlan y) {
  constexpr uint8_t kGrey = 114;
  Image result = Image::black(x.kept, y.kept);
  std::ranges::fill(result.rgb, kGrey);
  const std::vector<Neighbours> columns = neighbours_along(image.width, x.resized);
  for (int64_t line = -y.offset(); const Neighbours& rows : neighbours_along(image.height, y.resized)) {
    uint8_t* next = result.pixel(-x.offset(), line++);
    for (const Neighbours& column : columns) {
      for (int channel = 0; channel < Image::kChannels; ++channel) {
        // Each row's part is in quarters of a level, and is cut off just where OpenCV's is.
        const auto part = [&](int row, int weight) {
          const int across = image.pixel(column.first, row)[channel] * column.of_first +
                             image.pixel(column.second, row)[channel] * column.of_second;
          return (across >> 4) * weight >> 16;
        };
        *next++ = static_cast<uint8_t>((part(rows.first, rows.of_first) + part(rows.second, rows.of_second) + 2) >> 2);
      }
    }
  }
  return result;
}

}  // namespace hexport
