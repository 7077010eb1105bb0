#include "core/ops/sample.h"

#include <cmath>
#include <limits>

#include "core/ops/indexing.h"

namespace hexport {
namespace {

/// One image of a batch.
struct Picture {
  const float* pixels;
  int64_t height, width, channels;

  Picture(const View& batch, int64_t index)
      : pixels(batch.as<float>() + index * batch.shape.count_after(0)),
        height(batch.shape[1]),
        width(batch.shape[2]),
        channels(batch.shape[3]) {}

  /// Whether a point is less than a pixel from the outer pixels' centres, which NaN is not.
  bool is_near(float y, float x) const { return y >= -1 && y <= height && x >= -1 && x <= width; }

  /// Calls `visit(pixel, weight)` for those of the four pixels around a near point that lie in the image.
  template <class Visit>
  void blend(float y, float x, const Visit& visit) const {
    const float top = std::floor(y), left = std::floor(x);
    for (const int down : {0, 1}) {
      for (const int across : {0, 1}) {
        const int64_t row = static_cast<int64_t>(top) + down, column = static_cast<int64_t>(left) + across;
        if (row < 0 || row >= height || column < 0 || column >= width) continue;
        visit(pixels + (row * width + column) * channels,
              (down == 1 ? y - top : 1 - (y - top)) * (across == 1 ? x - left : 1 - (x - left)));
      }
    }
  }

  void add(float y, float x, float share, float* __restrict sums) const {
    blend(y, x, [&](const float* __restrict pixel, float weight) {
      for (int64_t c = 0, count = channels; c < count; ++c) sums[c] += weight * share * pixel[c];
    });
  }
};

float inside(float coordinate, int64_t extent) { return std::clamp(coordinate, 0.0f, static_cast<float>(extent - 1)); }

/// Where the samples of one cell of a region lie along an axis.
struct Cell {
  float start, size;
  int64_t samples;

  Cell(const RoiAlign& op, float from, float to, int64_t cells, int64_t index)
      : size((op.least_side > 0 ? std::max(to - from, op.least_side) : to - from) / static_cast<float>(cells)) {
    start = from + static_cast<float>(index) * size;
    const float pixels = size > 0 ? std::ceil(std::min<float>(size, RoiAlign::kMostSamples)) : 0;
    samples = op.samples > 0 ? op.samples : static_cast<int64_t>(pixels);
  }

  float operator[](int64_t sample) const {
    return start + (static_cast<float>(sample) + 0.5f) * size / static_cast<float>(samples);
  }
};

Status expect_image(const View& x) {
  HEXPORT_REQUIRE(x.dtype == DType::kF32 && x.rank() == 4 && x.shape[1] > 0 && x.shape[2] > 0,
                  "the input must be f32 [batch, height, width, channels]");
  return {};
}

}  // namespace

Result<Type> GridSample::infer(Inputs in) const {
  HEXPORT_TRY(in.expect_floats(2));
  HEXPORT_TRY(expect_image(in[0]));
  const Shape &x = in[0].shape, &grid = in[1].shape;
  HEXPORT_REQUIRE(grid.rank() == 4 && grid[0] == x[0] && grid[3] == 2, "the grid must be [batch, rows, columns, 2]");
  return Type{DType::kF32, grid.with(3, x[3])};
}

void GridSample::reference(Inputs in, MutableView out) const {
  const auto in_pixels = [&](float normalized, int64_t extent) {
    const auto side = static_cast<float>(extent);
    const float pixel = align_corners ? (normalized + 1) / 2 * (side - 1) : ((normalized + 1) * side - 1) / 2;
    const float bounded = repeats_edge ? inside(pixel, extent) : pixel;
    return nearest ? std::rint(bounded) : bounded;
  };
  std::fill_n(out.as<float>(), out.count(), 0.0f);
  const auto* point = in[1].as<float>();
  auto* sums = out.as<float>();
  for (int64_t image = 0; image < out.shape[0]; ++image) {
    const Picture picture(in[0], image);
    for (int64_t left = out.shape[1] * out.shape[2]; left > 0; --left, point += 2, sums += picture.channels) {
      const float y = in_pixels(point[1], picture.height), x = in_pixels(point[0], picture.width);
      if (picture.is_near(y, x)) picture.add(y, x, 1, sums);
    }
  }
}

Result<Type> RoiAlign::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(3));
  HEXPORT_TRY(expect_image(in[0]));
  const int64_t regions = in[2].count();
  HEXPORT_REQUIRE(Type(in[1]) == (Type{DType::kF32, {regions, 4}}) && Type(in[2]) == (Type{DType::kI64, {regions}}),
                  "it takes f32 regions [r, 4] and i64 indices [r]");
  HEXPORT_REQUIRE(samples >= 0 && samples <= kMostSamples, "the samples exceed the limit of 256 along a side");
  return Type{DType::kF32, {regions, height, width, in[0].shape[3]}};
}

void RoiAlign::reference(Inputs in, MutableView out) const {
  const int64_t channels = out.shape[3];
  std::fill_n(out.as<float>(), out.count(), 0.0f);
  for_each_index(out.shape.part(0, 3), [&](const Dims& at) {
    const int64_t image = in[2].as<int64_t>()[at[0]];
    const float* const region = in[1].as<float>() + at[0] * 4;
    const Cell rows(*this, region[1], region[3], height, at[1]), columns(*this, region[0], region[2], width, at[2]);
    const int64_t count = rows.samples * columns.samples;
    if (image < 0 || image >= in[0].shape[0] || count == 0) return;
    const Picture picture(in[0], image);
    float* const cell = out.as<float>() + offset_of(at, out.shape.strides());
    // ONNX takes the largest of each pixel times its weight, and not of their blend. A point outside counts as 0.
    const auto raise = [&](const float* pixel, float weight) {
      for (int64_t c = 0; c < channels; ++c) cell[c] = std::max(cell[c], weight * pixel[c]);
    };
    if (largest) std::fill_n(cell, channels, std::numeric_limits<float>::lowest());
    for (int64_t sample = 0; sample < count; ++sample) {
      const float y = rows[sample / columns.samples], x = columns[sample % columns.samples];
      const bool is_within = y > 0 && y < picture.height - 1 && x > 0 && x < picture.width - 1;
      if (largest && !is_within) raise(picture.pixels, 0);
      if (!picture.is_near(y, x)) continue;
      largest ? picture.blend(inside(y, picture.height), inside(x, picture.width), raise)
              : picture.add(inside(y, picture.height), inside(x, picture.width), 1.0f / count, cell);
    }
  });
}

}  // namespace hexport
