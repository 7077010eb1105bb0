#pragma once

// A mask is u16 [height, width], with a class's index for each pixel.

#include "support/common/tensor.h"
#include "support/platform/file.h"

namespace hexport {

/// A grey PNG: of 8 bits, unless an index needs 16.
void write_mask(const Path& path, const Tensor& mask);

/// From a PNG's grey levels or the indices of its palette, turned upright. Fails on one in colour.
Tensor read_mask(const Path& path);

}  // namespace hexport
