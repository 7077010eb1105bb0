#include "tasks/classes/true_masks.h"

#include <algorithm>
#include <set>

#include "support/common/failure.h"
#include "tasks/vision/mask_file.h"

namespace hexport {

TrueMasks::TrueMasks(const Path& folder, const std::vector<Path>& photos) {
  for (std::set<Path> stems; const Path& photo : photos) {
    if (!stems.insert(photo.stem()).second)
      fail("two photos are called {}, so they would share a mask", photo.stem().string());
    const Path& file = files_.emplace_back(folder / photo.stem().concat(".png"));
    if (!is_file(file)) fail("{} has no mask: there is no {}", photo.string(), file.string());
    if (equivalent(file, photo))
      fail("{} is among both the photos and the masks\n  keep them in separate folders", file.string());
    if (!black_and_white_) continue;
    const Tensor mask = read_mask(file);
    black_and_white_ =
        std::ranges::all_of(mask.values<uint16_t>(), [](uint16_t index) { return index == 0 || index == kIgnored; });
  }
}

Tensor TrueMasks::of(size_t photo, ImageSize size) const {
  Tensor mask = read_mask(files_[photo]);
  if (mask.shape() != Shape{size.height, size.width}) {
    fail("{} is {}x{}, but its photo is {}x{} when upright", files_[photo].string(), mask.shape()[1], mask.shape()[0],
         size.width, size.height);
  }
  if (black_and_white_) std::ranges::replace(mask.writable<uint16_t>(), kIgnored, 1);
  return mask;
}

}  // namespace hexport
