#pragma once

#include <cstdint>

namespace hexport {

/// References sum in double, so that their own rounding never counts against a backend.
inline double dot(const float* a, const float* b, int64_t count, int64_t b_stride = 1) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += double{a[i]} * b[i * b_stride];
  return sum;
}

}  // namespace hexport
