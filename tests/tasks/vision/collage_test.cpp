#include "tasks/vision/collage.h"

#include <gtest/gtest.h>

#include <set>

namespace hexport {
namespace {

TEST(Collage, DependsOnItsSeedAlone) {
  EXPECT_EQ(collage(40, 30, 1).rgb, collage(40, 30, 1).rgb);
  EXPECT_NE(collage(40, 30, 1).rgb, collage(40, 30, 2).rgb);
}

TEST(Collage, HasManyLevelsAndAnySize) {
  const Image picture = collage(64, 48, 0);
  EXPECT_GT(std::set(picture.rgb.begin(), picture.rgb.end()).size(), 64);
  EXPECT_EQ(collage(1, 1, 0).rgb.size(), Image::kChannels);
}

}  // namespace
}  // namespace hexport
