#pragma once

// A photo as Idefics3 and SmolVLM see it: square tiles for the detail, and the whole of it in one more.

#include <vector>

#include "tasks/vision/preprocess.h"

namespace hexport {

struct Tiling {
  int longest_edge = 0;  ///< What a photo is resized to before it is split. With 0 it is not split.
  int side = 0;
  Filter filter = Filter::kLanczos;

  /// A processor that does not split may still resize to a longest edge first, which changes the pixels a little.
  int unsplit_edge = 0;

  friend bool operator==(const Tiling&, const Tiling&) = default;
};

struct Tiles {
  int rows = 0;  ///< Both are 0 if the photo was not split.
  int columns = 0;
  std::vector<Image> images;  ///< Row by row, and then the whole photo.
};

/// Fails unless photos can be cut so.
void validate(const Tiling& tiling);

/// Gives the pixels of Transformers' Idefics3ImageProcessorPil. Unless `most_tiles` is 0, there are at most that many
/// images: the longest edge becomes the largest multiple of the side that allows it, or else the photo is not split.
Tiles cut_tiles(const Image& photo, const Tiling& tiling, int most_tiles);

}  // namespace hexport
