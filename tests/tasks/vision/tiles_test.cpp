// The expected values are those of Transformers' Idefics3ImageProcessorPil, with Pillow 13.

#include "tasks/vision/tiles.h"

#include "common/expect_failure.h"

namespace hexport {
namespace {

using testing::FieldsAre;

constexpr Tiling kFourAcross = {.longest_edge = 32, .side = 8};

Image speckled(int width, int height) {
  Image image = Image::black(width, height);
  for (size_t at = 0; at < image.rgb.size(); ++at) image.rgb[at] = at * at % 251;
  return image;
}

/// The rows, the columns, and the sum of each level times its place, which any one wrong level changes.
std::tuple<int, int, int64_t> cut(int width, int height, const Tiling& tiling, int most_tiles = 0) {
  const Tiles tiles = cut_tiles(speckled(width, height), tiling, most_tiles);
  int64_t sum = 0, place = 0;
  for (const Image& tile : tiles.images) {
    EXPECT_THAT(tile, FieldsAre(tiling.side, tiling.side, testing::_));
    for (const uint8_t level : tile.rgb) sum += level * ++place;
  }
  return {tiles.rows, tiles.columns, sum};
}

TEST(Tiles, OfPhotosOfAnyShape) {
  EXPECT_THAT(cut(1, 1, kFourAcross), FieldsAre(4, 4, 8885152));
  EXPECT_THAT(cut(5, 3, kFourAcross), FieldsAre(3, 4, 351227608));
  EXPECT_THAT(cut(40, 40, kFourAcross), FieldsAre(4, 4, 629569094));
  EXPECT_THAT(cut(301, 200, kFourAcross), FieldsAre(3, 4, 367774028));
  EXPECT_THAT(cut(150, 400, kFourAcross), FieldsAre(4, 2, 176216053));
  EXPECT_THAT(cut(900, 2, kFourAcross), FieldsAre(1, 4, 54575784));
  EXPECT_THAT(cut(2, 900, kFourAcross), FieldsAre(4, 1, 54495164));
}

TEST(Tiles, WithAnyLongestEdge) {
  EXPECT_THAT(cut(301, 200, {29, 8}), FieldsAre(3, 4, 367801545));
  EXPECT_THAT(cut(301, 200, {8, 8}), FieldsAre(0, 0, 2186258));
  EXPECT_THAT(cut(900, 2, {5000, 128}), FieldsAre(1, 32, 155974428246210));
}

TEST(Tiles, WithoutSplitting) {
  EXPECT_THAT(cut(301, 200, {.side = 8, .unsplit_edge = 32}), FieldsAre(0, 0, 2186027));
  EXPECT_THAT(cut(301, 200, {.side = 8}), FieldsAre(0, 0, 2186300));
}

TEST(Tiles, ALimitShortensTheLongestEdge) {
  EXPECT_THAT(cut(301, 200, kFourAcross, 13), FieldsAre(3, 4, 367774028));
  EXPECT_THAT(cut(301, 200, kFourAcross, 12), FieldsAre(2, 3, 106643853));
  EXPECT_THAT(cut(301, 200, {29, 8}, 7), FieldsAre(2, 3, 106643853));
  EXPECT_THAT(cut(301, 200, kFourAcross, 6), FieldsAre(2, 2, 54445434));
  EXPECT_THAT(cut(301, 200, kFourAcross, 4), FieldsAre(0, 0, 2186027));
  EXPECT_THAT(cut(900, 2, kFourAcross, 3), FieldsAre(1, 2, 19664856));
}

TEST(Tiles, RefuseWhatCannotBeDone) {
  EXPECT_FAILURE(validate(Tiling{}), "a tile's side is 0");
  EXPECT_FAILURE(validate(Tiling{-1, 8}), "the longest edge is -1");
  EXPECT_FAILURE(validate(Tiling{2048, 1}), "must be from 0 to 64");
  EXPECT_FAILURE(validate(Tiling{32, 8, Filter::kCount}), "filter number 6");
  EXPECT_FAILURE(cut_tiles({}, kFourAcross, 0), "has no pixels");
  EXPECT_FAILURE(cut_tiles(speckled(2, 2), kFourAcross, -1), "at most -1 tiles");
}

}  // namespace
}  // namespace hexport
