#pragma once

// Results with a value for each pixel, brought from a network's output to the photo's size as Transformers does it.

#include "support/common/tensor.h"
#include "tasks/predictions/decoding.h"
#include "tasks/vision/preprocess.h"

namespace hexport {

/// u16 [height, width]: the class whose score, interpolated bilinearly, is highest. One score alone decides between
/// the classes 0 and 1.
Tensor mask_of(const Tensor& scores, Layout layout, const Framing& framing);

/// f32 [height, width], interpolated bicubically.
Tensor depth_of(const Tensor& map, const Framing& framing);

}  // namespace hexport
