#pragma once

#include <functional>

#include "tasks/text/tokenizer.h"
#include "tasks/vision/tiles.h"

namespace hexport {

/// How a vision-language model takes photos.
struct Vision {
  Tiling tiling;
  Token token = kNoToken;           ///< What Transformers has in a prompt where a tile's embeddings go.
  bool takes_whole_photos = false;  ///< Each as one tile, with no marks round it, as LLaVA does.
};

/// That, with an encoder at hand.
struct Sight {
  Vision vision;
  Preprocessing preprocessing;
  int64_t tile_tokens = 0;
  std::function<Tensor(const Tensor& pixels)> encode;  ///< Gives [..., tile_tokens, width].

  Tiles cut(const Image& photo, int most_tiles) const {
    return vision.takes_whole_photos ? Tiles{.images = {photo}} : cut_tiles(photo, vision.tiling, most_tiles);
  }

  /// What stands for the tiles in a prompt, as the model's processor writes it.
  std::vector<Passage> show(const Tiles& tiles) const;
};

}  // namespace hexport
