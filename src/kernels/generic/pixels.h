#pragma once

// Kernels that make one pixel from several, with a channel in each lane.

#include "kernels/generic/vector.h"

namespace hexport::generic {

/// Joins each row apart, which lets rows overlap in time and keeps a long sum accurate.
template <class S, class At, class Join>
Floats<S> join_pixels(const Pixels& pixels, At at, float identity, const Join& join) {
  Floats<S> total = splat<S>(identity);
  for (int64_t row = 0; row < pixels.rows; ++row) {
    Floats<S> part = splat<S>(identity);
    for (int64_t column = 0; column < pixels.columns; ++column) {
      part = join(at.read(pixels.data + row * pixels.row_stride + column * pixels.column_stride), part);
    }
    total = join(part, total);
  }
  return total;
}

template <class S>
[[gnu::flatten]] void pool_largest(const Pixels& pixels, float* y) {
  for_each_place<S>(pixels.channels, [=](auto at) {
    at.write(y, join_pixels<S>(pixels, at, -kInfinity, [](Floats<S> a, Floats<S> b) { return max<S>(a, b); }));
  });
}

template <class S>
[[gnu::flatten]] void pool_sum(const Pixels& pixels, float divisor, float* y) {
  for_each_place<S>(pixels.channels, [=](auto at) {
    at.write(y, join_pixels<S>(pixels, at, 0, [](Floats<S> a, Floats<S> b) { return a + b; }) / divisor);
  });
}

template <class S>
[[gnu::flatten]] void interpolate(const Pixels& corners, float down, float across, float* y) {
  const auto mix = [](Floats<S> a, Floats<S> b, float fraction) {
    return fraction == 0 ? a : S::fma(b, splat<S>(fraction), a * (1 - fraction));
  };
  for_each_place<S>(corners.channels, [=](auto at) {
    const auto along = [&](const float* row) {
      return mix(at.read(row), at.read(row + corners.column_stride), across);
    };
    at.write(y, mix(along(corners.data), along(corners.data + corners.row_stride), down));
  });
}

}  // namespace hexport::generic
