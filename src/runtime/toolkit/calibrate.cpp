#include "runtime/toolkit/calibrate.h"

#include <algorithm>

#include "support/common/failure.h"

namespace hexport::toolkit {

ByteEncoding calibrate(const Kernels& kernels, Span<const float> values, bool symmetric) {
  const auto [low, high, finite] = kernels.find_extremes(values.data(), std::ssize(values));
  if (!finite) throw UsageError("cannot calibrate on values that include NaN or infinity");
  const RowScale range = row_scale_for(low, high);
  if (!symmetric) return {range.scale, static_cast<int32_t>(range.zero) + INT8_MIN, true};
  // The other scale is the larger only where all is zero, and is then still positive.
  return {std::max(std::max(-low, high) / INT8_MAX, range.scale), 0, true};
}

}  // namespace hexport::toolkit
