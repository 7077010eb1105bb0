#pragma once

#include "tasks/vision/image.h"

namespace hexport {

/// A picture with some of a photo's statistics: shaded shapes of all sizes that hide one another, and grain. Each seed
/// gives another palette, contrast and amount of detail.
Image collage(int width, int height, unsigned seed);

}  // namespace hexport
