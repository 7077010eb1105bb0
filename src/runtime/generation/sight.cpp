#include "runtime/generation/sight.h"

#include <fmt/core.h>

namespace hexport {

std::vector<Passage> Sight::show(const Tiles& tiles) const {
  const std::string border = "<fake_token_around_image>";
  std::vector<Passage> passages;
  const auto mark = [&](std::string text) { passages.push_back({std::move(text), true}); };
  const auto look_at = [&](const Image& tile) {
    passages.push_back({.embedded = sequence_of(encode(preprocess(tile, preprocessing)), vision.token)});
  };
  if (vision.takes_whole_photos) return look_at(tiles.images.back()), passages;
  for (int row = 0; row < tiles.rows; ++row) {
    for (int column = 0; column < tiles.columns; ++column) {
      mark(fmt::format("{}<row_{}_col_{}>", border, row + 1, column + 1));
      look_at(tiles.images[row * tiles.columns + column]);
    }
    mark(row + 1 < tiles.rows ? "\n" : "\n\n");
  }
  mark(border + "<global-img>");
  look_at(tiles.images.back());
  mark(border);
  return passages;
}

}  // namespace hexport
