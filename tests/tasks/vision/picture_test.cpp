#include "tasks/vision/picture.h"

#include <gtest/gtest.h>

#include <cmath>

#include "common/expect_failure.h"

namespace hexport {
namespace {

TEST(Picture, ShowsTheEnlargedPhotoBesideItsFeatures) {
  const Image photo = {2, 1, {10, 20, 30, 10, 20, 30}};
  const Image picture = draw_features(photo, std::vector<float>(2 * 5, 3.0f), 1, 2);
  ASSERT_EQ(picture.width, 1280);
  ASSERT_EQ(picture.height, 320);
  EXPECT_THAT(std::span(picture.pixel(639, 319), 6), testing::ElementsAre(10, 20, 30, 128, 128, 128));
}

TEST(Picture, GivesEachComponentAColourInOrderOfVariance) {
  // Eight patches, at the corners of a box whose edges are 9, 3 and 1 long and lie askew in four dimensions.
  std::vector<float> patches;
  for (int corner = 0; corner < 8; ++corner) {
    const float a = 9.0f * (corner & 1), b = 3.0f * (corner >> 1 & 1), c = 1.0f * (corner >> 2);
    patches.insert(patches.end(), {a + b + c + 50, a - b + c, a + b - c, a - b - c});
  }
  constexpr int kPatchSide = 81;  // Odd, so that a pixel lies at each patch's centre.
  const Image picture = draw_features(Image::black(8 * kPatchSide, 1), patches, 1, 8);
  const auto colour = [&](int patch) { return picture.pixel((8 + patch) * kPatchSide + kPatchSide / 2, 0); };
  for (int corner = 0; corner < 8; ++corner) {
    for (int channel = 0; channel < 3; ++channel) {
      EXPECT_EQ(std::abs(colour(corner)[channel] - colour(0)[channel]), 255 * (corner >> channel & 1));
    }
  }
}

TEST(Picture, RefusesFeaturesThatMakeNoSense) {
  const Image photo = Image::black(4, 4);
  EXPECT_FAILURE(draw_features(photo, std::vector<float>(7), 2, 2), "cannot draw 7 values");
  EXPECT_FAILURE(draw_features(photo, std::vector<float>(4, NAN), 2, 2), "hold nan");
}

}  // namespace
}  // namespace hexport
