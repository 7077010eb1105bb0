#pragma once

#include "core/steps/convolution.h"

namespace hexport {

/// Whether each channel is a group, and gives one of the columns.
bool is_depthwise(const Convolution& conv, int64_t columns);

void convolve_depthwise(const Convolution& conv, const Product& whole, const Shape& out, const Workspace& workspace);

}  // namespace hexport
