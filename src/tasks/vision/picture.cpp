#include "tasks/vision/picture.h"

#include <cmath>
#include <numeric>
#include <random>

#include "support/common/failure.h"
#include "tasks/vision/resample.h"

namespace hexport {
namespace {

/// A photo is enlarged until its longer side has this many pixels: two panels then fill a laptop's window.
constexpr int kComfortableSide = 640;

/// A few patches of a ViT have huge norms. This share of them at either end saturates, so the rest keep their contrast.
constexpr double kSaturatedShare = 0.02;

/// Enough to tell components whose variances differ by 10%. Closer ones look as good in any mixture.
constexpr int kPowerIterations = 48;

/// A component that spans less than this share of the first is rounding error, and is drawn as grey.
constexpr float kNegligibleSpread = 1e-4f;

using Vector = std::vector<float>;

float dot(const Vector& a, const Vector& b) { return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0f); }

void add_scaled(Vector& sum, const Vector& term, float scale) {
  for (size_t at = 0; at < sum.size(); ++at) sum[at] += term[at] * scale;
}

void normalize(Vector& vector) {
  const float length = std::sqrt(dot(vector, vector));
  for (float& value : vector) value = length > 0 ? value / length : 0;
}

/// The patches as points about their mean, scaled to about 1 so that no sum of their products overflows.
std::vector<Vector> centred_points(Span<const float> patches, size_t count) {
  float largest = std::numeric_limits<float>::min();
  for (const float value : patches) {
    if (!std::isfinite(value)) fail("cannot draw features that hold {}", value);
    largest = std::max(largest, std::abs(value));
  }
  const size_t channels = patches.size() / count;
  std::vector<Vector> points(count, Vector(channels));
  for (size_t at = 0; at < patches.size(); ++at) points[at / channels][at % channels] = patches[at] / largest;
  Vector sum(channels);
  for (const Vector& point : points) add_scaled(sum, point, 1);
  for (Vector& point : points) add_scaled(point, sum, -1.0f / static_cast<float>(count));
  return points;
}

/// The direction of most variance, by power iteration.
Vector principal_axis(const std::vector<Vector>& points) {
  Vector axis(points.front().size());
  std::minstd_rand random;  // Its sequence is fixed by the standard, so pictures are the same everywhere.
  for (float& value : axis) value = static_cast<float>(random());
  for (int iteration = 0; iteration < kPowerIterations; ++iteration) {
    normalize(axis);
    Vector next(axis.size());
    for (const Vector& point : points) add_scaled(next, point, dot(point, axis));
    axis = std::move(next);
  }
  normalize(axis);
  return axis;
}

/// Removes the principal component from the points, and returns how much of it each had.
Vector take_component(std::vector<Vector>& points) {
  const Vector axis = principal_axis(points);
  Vector scores;
  float skew = 0;
  for (Vector& point : points) {
    const float score = scores.emplace_back(dot(point, axis));
    add_scaled(point, axis, -score);
    skew += score * score * score;
  }
  // An axis has no sign of its own. This one makes the minority bright, which is usually the subject.
  if (skew < 0) std::ranges::transform(scores, scores.begin(), std::negate());
  return scores;
}

struct Range {
  float low;
  float spread;
};

Range robust_range(Vector scores) {
  std::ranges::sort(scores);
  const auto skipped = static_cast<size_t>(kSaturatedShare * static_cast<double>(scores.size()));
  return {scores[skipped], scores[scores.size() - 1 - skipped] - scores[skipped]};
}

}  // namespace

Image component_colours(Span<const float> patches, int rows, int columns) {
  Image colours = Image::black(columns, rows);
  std::vector<Vector> points = centred_points(patches, int64_t{rows} * columns);
  float negligible = 0;
  for (int channel = 0; channel < Image::kChannels; ++channel) {
    const Vector scores = take_component(points);
    const auto [low, spread] = robust_range(scores);
    if (channel == 0) negligible = spread * kNegligibleSpread;
    for (size_t patch = 0; patch < scores.size(); ++patch) {
      const float share = spread > negligible ? std::clamp((scores[patch] - low) / spread, 0.0f, 1.0f) : 0.5f;
      colours.rgb[patch * Image::kChannels + channel] = std::lround(share * 255);
    }
  }
  return colours;
}

Image draw_features(const Image& photo, Span<const float> patches, int rows, int columns) {
  check_image(photo);
  if (rows < 1 || columns < 1 || patches.empty() || patches.size() % (int64_t{rows} * columns) != 0) {
    fail("cannot draw {} values as the features of {} rows of {} patches", patches.size(), rows, columns);
  }
  const int zoom = ceil_div(kComfortableSide, std::max(photo.width, photo.height));
  const AxisPlan x = {photo.width * zoom, photo.width * zoom};
  const AxisPlan y = {photo.height * zoom, photo.height * zoom};
  return side_by_side(resize(photo, x, y, Filter::kBicubic),
                      resize(component_colours(patches, rows, columns), x, y, Filter::kBicubic));
}

}  // namespace hexport
