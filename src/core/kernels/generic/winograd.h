#pragma once

// The transforms on either side of Winograd's products, along one axis and then the other.

#include "core/kernels/generic/vector.h"

namespace hexport::generic {

/// In place.
template <class S, int Outputs>
void pixels_to_terms(Floats<S>* v) {
  const Floats<S> d0 = v[0], d1 = v[1], d2 = v[2], d3 = v[3];
  if constexpr (Outputs == kSmallWinograd.outputs) {
    v[0] = d0 - d2, v[1] = d1 + d2, v[2] = d2 - d1, v[3] = d1 - d3;
  } else {
    constexpr float kNear2 = kNearPoint * kNearPoint, kFar2 = kFarPoint * kFarPoint;
    const Floats<S> d4 = v[4], d5 = v[5];
    const auto plus = [](Floats<S> a, float factor, Floats<S> b) { return S::fma(splat<S>(factor), b, a); };
    const auto pair = [&](float point, float other2, Floats<S>* to) {
      const Floats<S> even = plus(d4, -other2, d2), odd = plus(d3, -other2, d1);
      to[0] = plus(even, point, odd), to[1] = plus(even, -point, odd);
    };
    v[0] = plus(plus(d4, -(kNear2 + kFar2), d2), kNear2 * kFar2, d0);
    pair(kNearPoint, kFar2, v + 1);
    pair(kFarPoint, kNear2, v + 3);
    v[5] = plus(plus(d5, -(kNear2 + kFar2), d3), kNear2 * kFar2, d1);
  }
}

/// The outputs take the places of the first terms.
template <class S, int Outputs>
void terms_to_outputs(Floats<S>* v) {
  const Floats<S> near_sum = v[1] + v[2], near_gap = v[1] - v[2];
  if constexpr (Outputs == kSmallWinograd.outputs) {
    v[0] += near_sum, v[1] = near_gap - v[3];
  } else {
    const Floats<S> far_sum = v[3] + v[4], far_gap = v[3] - v[4];
    const auto mix = [](Floats<S> near, float a, Floats<S> far, float b) { return S::fma(far, splat<S>(b), near * a); };
    constexpr float kNear2 = kNearPoint * kNearPoint, kFar2 = kFarPoint * kFarPoint;
    v[0] += near_sum + far_sum;
    v[1] = mix(near_gap, kNearPoint, far_gap, kFarPoint);
    v[2] = mix(near_sum, kNear2, far_sum, kFar2);
    v[3] = mix(near_gap, kNear2 * kNearPoint, far_gap, kFar2 * kFarPoint) + v[5];
  }
}

/// A column and then a row at a time, which is as much as the registers hold.
template <class S, int Outputs>
[[gnu::flatten]] void winograd_input_of(const float* const* pixels, int64_t channels, float* terms, int64_t stride) {
  constexpr int kSide = Winograd{Outputs}.pixels();
  for_each_place<S>(channels, [=](auto at) {
    Floats<S> square[kSide][kSide];
    for (int column = 0; column < kSide; ++column) {
      Floats<S> v[kSide];
#pragma GCC unroll 6
      for (int row = 0; row < kSide; ++row) v[row] = at.read_or_zeros(pixels[row * kSide + column]);
      pixels_to_terms<S, Outputs>(v);
#pragma GCC unroll 6
      for (int row = 0; row < kSide; ++row) square[row][column] = v[row];
    }
    for (int row = 0; row < kSide; ++row) {
      Floats<S> v[kSide];
#pragma GCC unroll 6
      for (int column = 0; column < kSide; ++column) v[column] = square[row][column];
      pixels_to_terms<S, Outputs>(v);
#pragma GCC unroll 6
      for (int column = 0; column < kSide; ++column) at.write(terms + (row * kSide + column) * stride, v[column]);
    }
  });
}

template <class S, int Outputs>
[[gnu::flatten]] void winograd_output_of(const Sums& first_term, int64_t stride, const float* bias,
                                         float* const* pixels) {
  constexpr int kSide = Winograd{Outputs}.pixels();
  for_each_place<S>(first_term.columns, [=, sums = first_term](auto at) {
    const float* terms =
        sums.data + static_cast<size_t>(at.offset) / kPanelColumns * (sums.panel_stride - kPanelColumns);
    const Floats<S> shift = at.read_or_zeros(bias);
    Floats<S> square[Outputs][kSide];
    for (int column = 0; column < kSide; ++column) {
      Floats<S> v[kSide];
#pragma GCC unroll 6
      for (int row = 0; row < kSide; ++row) v[row] = load<S>(terms + at.offset + (row * kSide + column) * stride);
      terms_to_outputs<S, Outputs>(v);
#pragma GCC unroll 4
      for (int row = 0; row < Outputs; ++row) square[row][column] = v[row];
    }
    for (int row = 0; row < Outputs; ++row) {
      Floats<S> v[kSide];
#pragma GCC unroll 6
      for (int column = 0; column < kSide; ++column) v[column] = square[row][column];
      terms_to_outputs<S, Outputs>(v);
#pragma GCC unroll 4
      for (int column = 0; column < Outputs; ++column) {
        if (float* pixel = pixels[row * Outputs + column]) at.write(pixel, v[column] + shift);
      }
    }
  });
}

template <class S>
void winograd_input(Winograd form, const float* const* pixels, int64_t channels, float* terms, int64_t stride) {
  const bool small = form.outputs == kSmallWinograd.outputs;
  (small ? winograd_input_of<S, kSmallWinograd.outputs>
         : winograd_input_of<S, kLargeWinograd.outputs>)(pixels, channels, terms, stride);
}

template <class S>
void winograd_output(Winograd form, const Sums& first_term, int64_t stride, const float* bias, float* const* pixels) {
  const bool small = form.outputs == kSmallWinograd.outputs;
  (small ? winograd_output_of<S, kSmallWinograd.outputs>
         : winograd_output_of<S, kLargeWinograd.outputs>)(first_term, stride, bias, pixels);
}

}  // namespace hexport::generic
