#pragma once

#include "core/base/span.h"
#include "tasks/vision/image.h"

namespace hexport {

/// The photo and, beside it at the same size, its patches' first three principal components as red, green and blue.
/// `patches` is [rows * columns, channels]. A small photo is enlarged.
Image draw_features(const Image& photo, Span<const float> patches, int rows, int columns);

/// Those colours alone, a pixel for each patch.
Image component_colours(Span<const float> patches, int rows, int columns);

}  // namespace hexport
