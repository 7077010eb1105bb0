#pragma once

// The transforms on either side of Winograd's products. They only add and subtract, along one axis and then the other.

#include "core/kernels/generic/vector.h"

namespace hexport::generic {

template <class S>
[[gnu::flatten]] void winograd_input(const float* const* pixels, int64_t channels, float* terms, int64_t stride) {
  const auto transform = [](Floats<S>& a, Floats<S>& b, Floats<S>& c, Floats<S>& d) {
    const Floats<S> sum = b + c;
    a -= c;
    d = b - d;
    c -= b;
    b = sum;
  };
  for_each_place<S>(channels, [=](auto at) {
    Floats<S> v[kWinogradTerms];
#pragma GCC unroll 16
    for (int i = 0; i < kWinogradTerms; ++i) v[i] = at.read_or_zeros(pixels[i]);
#pragma GCC unroll 4
    for (int i = 0; i < kWinogradPixels; ++i) transform(v[i], v[4 + i], v[8 + i], v[12 + i]);
#pragma GCC unroll 4
    for (int i = 0; i < kWinogradTerms; i += kWinogradPixels) transform(v[i], v[i + 1], v[i + 2], v[i + 3]);
#pragma GCC unroll 16
    for (int i = 0; i < kWinogradTerms; ++i) at.write(terms + i * stride, v[i]);
  });
}

template <class S>
[[gnu::flatten]] void winograd_output(const float* terms, int64_t stride, const float* bias, int64_t channels,
                                      float* const* pixels) {
  const auto transform = [](int output, const auto& term) {
    return output == 0 ? term(0) + (term(1) + term(2)) : term(1) - term(2) - term(3);
  };
  for_each_place<S>(channels, [=](auto at) {
    Floats<S> v[kWinogradTerms];
#pragma GCC unroll 16
    for (int i = 0; i < kWinogradTerms; ++i) v[i] = at.read(terms + i * stride);
#pragma GCC unroll 4
    for (int i = 0; i < kWinogradOutputs * kWinogradOutputs; ++i) {
      const Floats<S> sum = transform(i % kWinogradOutputs, [&](int column) {
        return transform(i / kWinogradOutputs, [&](int row) { return v[row * kWinogradPixels + column]; });
      });
      if (pixels[i] != nullptr) at.write(pixels[i], sum + at.read_or_zeros(bias));
    }
  });
}

}  // namespace hexport::generic
