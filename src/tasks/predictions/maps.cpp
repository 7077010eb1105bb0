#include "tasks/predictions/maps.h"

#include <algorithm>
#include <cmath>

#include "support/common/collect.h"

namespace hexport {
namespace {

/// Where a photo's pixel lies among an output's.
struct Place {
  int64_t before = 0;
  float past = 0;  ///< From 0 to 1, towards the next.
  int64_t extent = 0;

  int64_t at(int64_t step) const { return std::clamp<int64_t>(before + step, 0, extent - 1); }
  int64_t nearest() const { return at(past >= 0.5f ? 1 : 0); }
};

std::vector<Place> places_along(const Framing::Axis& axis, int64_t extent) {
  std::vector<Place> places;
  for (int pixel = 0; pixel < axis.photo; ++pixel) {
    const double at = axis.to_share(pixel + 0.5) * static_cast<double>(extent) - 0.5, before = std::floor(at);
    places.push_back({static_cast<int64_t>(before), static_cast<float>(at - before), extent});
  }
  return places;
}

float between(float from, float to, float share) { return from + (to - from) * share; }

/// Keys' weights for the four nearest pixels, with PyTorch's parameter.
std::array<float, 4> cubic_weights(float past) {
  constexpr float kA = -0.75f;
  const auto near = [](float x) { return ((kA + 2) * x - (kA + 3)) * x * x + 1; };
  const auto far = [](float x) { return ((kA * x - 5 * kA) * x + 8 * kA) * x - 4 * kA; };
  return {far(1 + past), near(past), near(1 - past), far(2 - past)};
}

/// An output's scores with the classes last, of which there are at least two.
class ScoreMap {
 public:
  ScoreMap(const Tensor& scores, Layout layout) {
    const bool last = layout == Layout::kChannelsLast;
    height = scores.shape()[last ? -3 : -2], width = scores.shape()[last ? -2 : -1];
    const int64_t pixels = height * width, given = scores.count() / pixels;
    classes_ = std::max<int64_t>(given, 2);
    values_.assign(pixels * classes_, layout == Layout::kProbabilities ? 0.5f : 0);
    for (int64_t at = 0; const float score : scores.values()) {
      const int64_t pixel = last ? at / given : at % pixels, index = last ? at % given : at / pixels;
      values_[pixel * classes_ + classes_ - given + index] = score, ++at;
    }
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      best_.push_back(std::max_element(of(pixel), of(pixel) + classes_) - of(pixel));
  }

  uint16_t best_at(const Place& y, const Place& x) const {
    const int64_t a = y.at(0) * width + x.at(0), b = y.at(0) * width + x.at(1);
    const int64_t c = y.at(1) * width + x.at(0), d = y.at(1) * width + x.at(1);
    // What wins at all four corners wins between them.
    if (best_[a] == best_[b] && best_[a] == best_[c] && best_[a] == best_[d]) return best_[a];
    uint16_t best = 0;
    float highest = -INFINITY;
    for (int64_t index = 0; index < classes_; ++index) {
      const float score =
          between(between(of(a)[index], of(b)[index], x.past), between(of(c)[index], of(d)[index], x.past), y.past);
      if (score > highest) best = static_cast<uint16_t>(index), highest = score;
    }
    return best;
  }

  int64_t height = 0, width = 0;

 private:
  const float* of(int64_t pixel) const { return &values_[pixel * classes_]; }

  int64_t classes_ = 0;
  std::vector<float> values_;
  std::vector<uint16_t> best_;
};

template <class Value>
Tensor map_over(const Framing& framing, int64_t height, int64_t width, const auto& value_at) {
  Tensor map({kDTypeOf<Value>, {framing.y.photo, framing.x.photo}});
  Value* next = map.writable<Value>().data();
  const std::vector<Place> columns = places_along(framing.x, width);
  for (const Place& y : places_along(framing.y, height)) {
    for (const Place& x : columns) *next++ = value_at(y, x);
  }
  return map;
}

}  // namespace

Tensor mask_of(const Tensor& scores, Layout layout, const Framing& framing) {
  if (layout == Layout::kIndices) {
    const Span<const float> indices = scores.values();
    return map_over<uint16_t>(framing, scores.shape()[-2], scores.shape()[-1], [&](const Place& y, const Place& x) {
      return static_cast<uint16_t>(std::clamp<float>(indices[y.nearest() * x.extent + x.nearest()], 0, UINT16_MAX));
    });
  }
  const ScoreMap map(scores, layout);
  return map_over<uint16_t>(framing, map.height, map.width,
                            [&](const Place& y, const Place& x) { return map.best_at(y, x); });
}

Tensor depth_of(const Tensor& map, const Framing& framing) {
  const int64_t height = map.shape()[-2], width = map.shape()[-1];
  const std::vector<Place> columns = places_along(framing.x, width);
  const auto column_weights = collect(columns, [](const Place& x) { return cubic_weights(x.past); });
  Tensor depth({DType::kF32, {framing.y.photo, framing.x.photo}});
  float* next = depth.writable().data();
  for (const Place& y : places_along(framing.y, height)) {
    std::vector<float> row(width);
    for (int64_t step = -1; const float weight : cubic_weights(y.past)) {
      const float* source = &map.values()[y.at(step++) * width];
      for (float& sum : row) sum += weight * *source++;
    }
    for (size_t x = 0; x < columns.size(); ++x, ++next) {
      *next = 0;
      for (int64_t step = -1; const float weight : column_weights[x]) *next += weight * row[columns[x].at(step++)];
    }
  }
  return depth;
}

}  // namespace hexport
