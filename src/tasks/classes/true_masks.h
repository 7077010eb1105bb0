#pragma once

#include "support/common/tensor.h"
#include "support/platform/file.h"
#include "tasks/vision/image.h"

namespace hexport {

/// A folder with a PNG of class indices for each photo, named like it.
class TrueMasks {
 public:
  /// Where nobody has said what a pixel is.
  static constexpr uint16_t kIgnored = 255;

  /// If all masks have only 0 and 255, those are the classes 0 and 1. Fails if a photo has no mask.
  TrueMasks(const Path& folder, const std::vector<Path>& photos);

  /// Fails if it has another size.
  Tensor of(size_t photo, ImageSize size) const;

 private:
  std::vector<Path> files_;
  bool black_and_white_ = true;
};

}  // namespace hexport
