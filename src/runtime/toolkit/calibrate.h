#pragma once

#include "core/base/span.h"
#include "core/kernels/kernels.h"

namespace hexport::toolkit {

/// The finest signed codes that hold these values and zero, which is exact. Symmetric ones run from -127 to 127.
/// Throws UsageError unless all the values are finite.
ByteEncoding calibrate(const Kernels& kernels, Span<const float> values, bool symmetric);

}  // namespace hexport::toolkit
