#pragma once

// ByteConv as a product for each group, whose rows are the pixels under the kernel.

#include "core/steps/byte_conv.h"

namespace hexport {

/// For one worker.
size_t byte_patches_scratch(const ByteConv& op, Inputs in);

void convolve_byte_patches(const ByteConv& op, Inputs in, const Shape& out, const Finish& finish,
                           const Workspace& workspace);

}  // namespace hexport
