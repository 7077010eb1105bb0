#pragma once

#include "core/kernels/generic/vector.h"

namespace hexport::generic {

/// The butterflies whose two ends lie in one vector. Multiplying by a sign is exact, so they round as the others do.
template <class S, size_t Stride = 1>
Floats<S> mix_lanes(Floats<S> x) {
  if constexpr (Stride == S::kLanes) {
    return x;
  } else {
    constexpr auto kSign = [](size_t lane) { return (lane & Stride) == 0 ? 0 : S::kLanes; };
    const Floats<S> partners = shuffle<S, [](size_t lane) { return lane ^ Stride; }>(x, x);
    return mix_lanes<S, 2 * Stride>(S::fma(x, shuffle<S, kSign>(splat<S>(1), splat<S>(-1)), partners));
  }
}

/// One round of butterflies, on values that are read as `T`: vectors, or floats.
template <class S, class T>
void mix_halves(float* x, int64_t count, int64_t stride) {
  constexpr int kWidth = std::is_same_v<T, float> ? 1 : S::kLanes;
  for (const float* end = x + count; x != end; x += stride) {
    for (const float* middle = x + stride; x != middle; x += kWidth) {
      const T a = load<S, T>(x), b = load<S, T>(x + stride);
      store<S>(x, a + b);
      store<S>(x + stride, a - b);
    }
  }
}

/// Two rounds in one pass over memory.
template <class S>
void mix_quarters(float* x, int64_t count, int64_t stride) {
  for (const float* end = x + count; x != end; x += 3 * stride) {
    for (const float* second = x + stride; x != second; x += S::kLanes) {
      const Floats<S> a = load<S>(x), b = load<S>(x + stride), c = load<S>(x + 2 * stride), d = load<S>(x + 3 * stride);
      store<S>(x, (a + b) + (c + d));
      store<S>(x + stride, (a - b) + (c - d));
      store<S>(x + 2 * stride, (a + b) - (c + d));
      store<S>(x + 3 * stride, (a - b) - (c - d));
    }
  }
}

template <class S>
[[gnu::flatten]] void hadamard(float* x, int64_t count, int64_t block) {
  if (block < S::kLanes) {
    for (int64_t stride = 1; stride < block; stride *= 2) mix_halves<S, float>(x, count, stride);
    return;
  }
  for (int64_t i = 0; i < count; i += S::kLanes) store<S>(x + i, mix_lanes<S>(load<S>(x + i)));
  int64_t stride = S::kLanes;
  for (; 4 * stride <= block; stride *= 4) mix_quarters<S>(x, count, stride);
  if (stride < block) mix_halves<S, Floats<S>>(x, count, stride);
}

}  // namespace hexport::generic
