#pragma once

// Any convolution as a product for each group, whose rows are the pixels under the kernel. Workers gather a few rows at
// a time. For int8 the image is quantized first, so a value is rounded once however many patches hold it.

#include "core/steps/convolution.h"

namespace hexport {

size_t patches_scratch(const Convolution& conv, bool int8, int workers);

/// Each group's panels follow those of the group before.
void convolve_patches(const Convolution& conv, const Product& whole, const Shape& out, const Workspace& workspace);

}  // namespace hexport
