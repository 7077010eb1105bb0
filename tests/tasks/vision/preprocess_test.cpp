#include "tasks/vision/preprocess.h"

#include <gtest/gtest.h>

#include <cmath>

#include "common/expect_failure.h"

namespace hexport {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

Image grey(int width, int height, const std::vector<uint8_t>& levels) {
  Image image = {width, height};
  for (const uint8_t level : levels) image.rgb.insert(image.rgb.end(), Image::kChannels, level);
  return image;
}

/// The red plane, in grey levels.
std::vector<float> levels_of(const Image& photo, Preprocessing steps) {
  steps.rescale = 1;
  const Tensor input = preprocess(photo, steps);
  return {input.values().begin(), input.values().begin() + steps.width * steps.height};
}

TEST(Preprocess, NormalizesIntoPlanes) {
  const Image photo = {2, 1, {0, 51, 255, 255, 102, 0}};
  const Tensor input = preprocess(photo, {.width = 2, .height = 1, .mean = {0.5, 0.2, 0}, .std = {0.5, 0.1, 2}});
  EXPECT_EQ(input.shape(), Shape({1, 3, 1, 2}));
  EXPECT_THAT(input.values(), Pointwise(FloatNear(1e-5), {-1.0, 1.0, 0.0, 2.0, 0.5, 0.0}));
}

TEST(Preprocess, CropsAndPadsWithTheOddPixelLast) {
  const Image photo = grey(5, 1, {1, 2, 3, 4, 5});
  EXPECT_THAT(levels_of(photo, {.width = 2, .height = 1}), ElementsAre(2, 3));
  EXPECT_THAT(levels_of(photo, {.width = 8, .height = 1}), ElementsAre(0, 1, 2, 3, 4, 5, 0, 0));
  EXPECT_THAT(levels_of(photo, {.width = 1, .height = 4}), ElementsAre(0, 3, 0, 0));
}

// The expected levels are Pillow's, from Image.resize.
TEST(Preprocess, ResizesAsPillowDoesWithEveryFilter) {
  const std::vector<uint8_t> line = {0, 255, 10, 200, 255, 255, 0, 90};
  const std::pair<Filter, std::vector<float>> cases[] = {
      {Filter::kNearest, {255, 255, 0}},    {Filter::kNearest, {0, 255, 255, 10, 200, 255, 255, 255, 0, 0, 90}},
      {Filter::kLanczos, {97, 206, 109}},   {Filter::kLanczos, {0, 173, 207, 6, 144, 248, 255, 255, 61, 13, 103}},
      {Filter::kBilinear, {119, 191, 107}}, {Filter::kBilinear, {0, 151, 177, 19, 157, 228, 255, 255, 81, 37, 90}},
      {Filter::kBicubic, {105, 201, 106}},  {Filter::kBicubic, {0, 166, 199, 10, 157, 239, 255, 255, 64, 20, 95}},
      {Filter::kBox, {88, 228, 115}},       {Filter::kBox, {0, 255, 255, 10, 200, 255, 255, 255, 0, 0, 90}},
      {Filter::kHamming, {123, 206, 86}},   {Filter::kHamming, {0, 179, 219, 11, 189, 228, 255, 255, 37, 27, 90}},
  };
  for (const auto& [filter, expected] : cases) {
    const int size = static_cast<int>(expected.size());
    EXPECT_EQ(levels_of(grey(8, 1, line), stretched_to({.filter = filter}, size, 1)), expected);
    EXPECT_EQ(levels_of(grey(1, 8, line), stretched_to({.filter = filter}, 1, size)), expected);
  }
}

TEST(Preprocess, NeitherRoundsNorClampsInFloat) {
  const Preprocessing steps = stretched_to({.filter = Filter::kBicubic, .resize_in_float = true}, 4, 1);
  EXPECT_THAT(levels_of(grey(2, 1, {0, 255}), steps),
              Pointwise(FloatNear(1e-3), {-22.5000, 52.8214, 202.1786, 277.5000}));
}

TEST(Preprocess, ResizesByTheShortestEdge) {
  const Image photo = grey(8, 2, {1, 1, 2, 2, 3, 3, 4, 4, 1, 1, 2, 2, 3, 3, 4, 4});
  const Preprocessing steps = {.width = 2, .height = 1, .shortest_edge = 1, .filter = Filter::kBox};
  EXPECT_EQ(network_view(photo, steps).rgb, grey(2, 1, {2, 3}).rgb);
  EXPECT_EQ(network_view(photo, stretched_to(steps, 4, 1)).rgb, grey(4, 1, {1, 2, 3, 4}).rgb);
}

TEST(Preprocess, ComputesOnlyTheCropOfASliver) {
  const Image photo = grey(1, kMaxImageSide, std::vector<uint8_t>(kMaxImageSide, 77));  // Resized whole: 50 TB.
  EXPECT_THAT(levels_of(photo, {.width = 8, .height = 8, .shortest_edge = kMaxInputSide}), Each(77));
}

TEST(Preprocess, RefusesWhatCannotBeDone) {
  EXPECT_FAILURE(validate(Preprocessing{}), "input's width is 0");
  EXPECT_FAILURE(validate({.width = 1, .height = kMaxInputSide + 1}), "input's height");
  EXPECT_FAILURE(validate({.width = 1, .height = 1, .resize_width = 4}), "resized height is 0");
  EXPECT_FAILURE(validate({.width = 1, .height = 1, .shortest_edge = -1}), "shortest edge is -1");
  EXPECT_FAILURE(validate({1, 1, 2, 2, 2}), "both an exact size and a shortest edge");
  EXPECT_FAILURE(validate({.width = 1, .height = 1, .filter = Filter::kCount}), "filter number 6");
  EXPECT_FAILURE(validate({.width = 1, .height = 1, .rescale = NAN}), "rescale by nan");
  EXPECT_FAILURE(validate({.width = 1, .height = 1, .std = {1, 0, 1}}), "deviation of 0");
  EXPECT_FAILURE(preprocess({}, {.width = 1, .height = 1}), "has no pixels");
  EXPECT_FAILURE(preprocess({2, 2, {0}}, {.width = 1, .height = 1}), "needs 12 bytes");
}

}  // namespace
}  // namespace hexport
