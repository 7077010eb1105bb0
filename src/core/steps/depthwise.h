#pragma once

#include "core/steps/convolution.h"

namespace hexport {

/// Whether each channel is a group, and gives one of the columns.
bool is_depthwise(const Convolution& conv, int64_t columns);

/// One row of the result, counted through all its images. `image` is where that row's image lies, of which only the
/// latest rows may be there, as DepthwiseRow's `row_mask` says.
void convolve_depthwise_row(const Convolution& conv, const Product& whole, const Shape& out, int64_t row,
                            const float* image, int64_t row_mask, const Kernels& kernels);

void convolve_depthwise(const Convolution& conv, const Product& whole, const Shape& out, const Workspace& workspace);

}  // namespace hexport
