#include "tasks/vision/tiles.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "support/common/failure.h"
#include "tasks/vision/resample.h"

namespace hexport {
namespace {

/// Transformers resizes to no more than this, whatever it is asked for.
constexpr int kMostResizedEdge = 4096;

/// Released models have 4. At this many, even a token for each tile would fill a long context.
constexpr int kMostTilesAlongEdge = 64;

/// The size with this longest edge, and the other rounded down. It is computed as Transformers does, in doubles and
/// through the aspect ratio, since a pixel more or less can make another row of tiles.
ImageSize with_longest_edge(ImageSize size, int edge) {
  const double aspect = static_cast<double>(size.width) / size.height;
  if (size.width >= size.height) return {edge, static_cast<int>(edge / aspect)};
  return {static_cast<int>(edge * aspect), edge};
}

ImageSize not_empty(ImageSize size) { return {std::max(size.width, 1), std::max(size.height, 1)}; }
int longest_edge_of(ImageSize size) { return std::max(size.width, size.height); }

/// What the photo is first resized to.
ImageSize fitted_size(ImageSize photo, int edge) {
  ImageSize size = with_longest_edge(photo, edge);
  int& shorter = photo.width >= photo.height ? size.height : size.width;
  shorter += shorter % 2;
  size = not_empty(size);
  return longest_edge_of(size) > kMostResizedEdge ? not_empty(with_longest_edge(size, kMostResizedEdge)) : size;
}

/// How many columns and rows of tiles that is then stretched to fill.
ImageSize grid_for(ImageSize fitted, int side) {
  const ImageSize size = not_empty(with_longest_edge(fitted, ceil_div(longest_edge_of(fitted), side) * side));
  return {ceil_div(size.width, side), ceil_div(size.height, side)};
}

/// The longest edge to split at, or 0 if no split keeps within the limit.
int edge_within(ImageSize photo, const Tiling& tiling, int most_tiles) {
  if (most_tiles == 0 || tiling.longest_edge <= tiling.side) return tiling.longest_edge;
  for (int edge = tiling.longest_edge; edge > tiling.side; edge = (edge - 1) / tiling.side * tiling.side) {
    const ImageSize grid = grid_for(fitted_size(photo, edge), tiling.side);
    if (grid.width * grid.height + 1 <= most_tiles) return edge;
  }
  return 0;
}

Image square_at(const Image& image, int left, int top, int side) {
  Image square = Image::black(side, side);
  for (int y = 0; y < side; ++y) std::copy_n(image.pixel(left, top + y), side * Image::kChannels, square.pixel(0, y));
  return square;
}

Tiles split_into_tiles(const Image& fitted, const Tiling& tiling) {
  const int side = tiling.side;
  const auto [columns, rows] = grid_for({fitted.width, fitted.height}, side);
  const Image filled = resize_as_pillow(fitted, {columns * side, rows * side}, tiling.filter);
  if (rows * columns == 1) return {.images = {filled}};
  Tiles tiles{rows, columns};
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column)
      tiles.images.push_back(square_at(filled, column * side, row * side, side));
  }
  tiles.images.push_back(resize_as_pillow(filled, {side, side}, tiling.filter));
  return tiles;
}

}  // namespace

void validate(const Tiling& tiling) {
  if (tiling.side < 1 || tiling.side > kMostResizedEdge)
    fail("tiling: a tile's side is {}, but must be from 1 to {}", tiling.side, kMostResizedEdge);
  const int most = std::min(kMaxInputSide, kMostTilesAlongEdge * tiling.side);
  for (const int edge : {tiling.longest_edge, tiling.unsplit_edge}) {
    if (edge < 0 || edge > most)
      fail("tiling: the longest edge is {}, but with tiles of {} must be from 0 to {}", edge, tiling.side, most);
  }
  if (tiling.filter >= Filter::kCount)
    fail("tiling: there is no resampling filter number {}", static_cast<int>(tiling.filter));
}

Tiles cut_tiles(const Image& photo, const Tiling& tiling, int most_tiles) {
  check_image(photo);
  validate(tiling);
  if (most_tiles < 0) fail("cannot cut a photo into at most {} tiles", most_tiles);
  const ImageSize size{photo.width, photo.height};
  const auto fitted_to = [&](int edge) { return resize_as_pillow(photo, fitted_size(size, edge), tiling.filter); };
  if (const int edge = edge_within(size, tiling, most_tiles)) return split_into_tiles(fitted_to(edge), tiling);

  const int edge = tiling.longest_edge != 0 ? tiling.longest_edge : tiling.unsplit_edge;
  const ImageSize square{tiling.side, tiling.side};
  if (edge == 0) return {.images = {resize_as_pillow(photo, square, tiling.filter)}};
  return {.images = {resize_as_pillow(fitted_to(edge), square, tiling.filter)}};
}

}  // namespace hexport
