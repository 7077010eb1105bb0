#pragma once

// ByteConv where each channel is a group.

#include "core/steps/byte_conv.h"

namespace hexport {

/// For one worker.
size_t byte_depthwise_scratch(const ByteConv& op, Inputs in);

void convolve_byte_depthwise(const ByteConv& op, Inputs in, const Shape& out, const Finish& finish,
                             const Workspace& workspace);

}  // namespace hexport
