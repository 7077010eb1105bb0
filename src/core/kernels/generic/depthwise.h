#pragma once

// Depthwise convolution, with a channel in each lane and a run of neighbouring outputs in registers.

#include "core/kernels/generic/math.h"

namespace hexport::generic {

/// Adds a row of the kernel to the sums, reading each pixel once for all the taps that meet it.
template <class S, int Taps, int Stride, class Read>
void add_row_of_taps(Floats<S> (&sums)[kDepthwiseRun], const float* lines, const Read& pixel) {
  Floats<S> weights[Taps];
#pragma GCC unroll 8
  for (int tap = 0; tap < Taps; ++tap) weights[tap] = load<S>(lines + tap * kPanelColumns);
#pragma GCC unroll 32
  for (int x = 0; x < (kDepthwiseRun - 1) * Stride + Taps; ++x) {
    const Floats<S> value = pixel(x);
#pragma GCC unroll 8
    for (int i = 0; i < kDepthwiseRun; ++i) {
      if (const int tap = x - i * Stride; tap >= 0 && tap < Taps) sums[i] = S::fma(value, weights[tap], sums[i]);
    }
  }
}

/// The run that begins at output `first`. With `Taps`, it is whole, and at most half a kernel of it overhangs each side
/// of the image. With none, the kernel may have any width, stride, dilation and padding.
template <class S, int Taps, int Stride>
[[gnu::flatten, gnu::noinline]] void convolve_run(const DepthwiseRow& row, int64_t first) {
  constexpr int kSpan = (kDepthwiseRun - 1) * Stride + Taps;
  const DepthwiseRow r = row;  // A copy, which the stores cannot change.
  const int64_t start = r.across.start + first * r.across.stride, end = r.across.pixels - start;
  const int64_t panel_size = r.down.taps * r.across.taps * kPanelColumns;
  int64_t first_tap = 0, end_tap = r.down.taps;
  while (first_tap < end_tap && r.down.start + first_tap * r.down.dilation < 0) ++first_tap;
  while (first_tap < end_tap && r.down.start + (end_tap - 1) * r.down.dilation >= r.down.pixels) --end_tap;

  for_each_place<S>(r.channels, [&](auto at) {
    Floats<S> sums[kDepthwiseRun];
#pragma GCC unroll 8
    for (Floats<S>& sum : sums) sum = at.read_or_zeros(r.bias);
    const auto channel = static_cast<size_t>(at.offset);
    const float* panel = r.panels + channel / kPanelColumns * panel_size + channel % kPanelColumns;
    for (int64_t tap = first_tap; tap < end_tap; ++tap) {
      const float* lines = panel + tap * r.across.taps * kPanelColumns;
      const int64_t corner = ((r.down.start + tap * r.down.dilation) & r.row_mask) * r.across.pixels + start;
      const auto pixel = [&](int64_t step) {
        const bool may_precede = Taps == 0 || step < Taps / 2, may_follow = Taps == 0 || step >= kSpan - Taps / 2;
        const bool is_padding = (may_precede && start + step < 0) || (may_follow && step >= end);
        return __builtin_expect(is_padding, false) ? Floats<S>{} : at.read(r.image + (corner + step) * r.channels);
      };
      if constexpr (Taps > 0) {
        add_row_of_taps<S, Taps, Stride>(sums, lines, pixel);
      } else {
        for (int64_t j = 0; j < r.across.taps; ++j) {
          add_row_of_taps<S, 1, 1>(sums, lines + j * kPanelColumns,
                                   [&](int i) { return pixel(i * r.across.stride + j * r.across.dilation); });
        }
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kDepthwiseRun; ++i) {
      if (Taps > 0 || first + i < r.width) at.write(r.out + (first + i) * r.channels, clip<S>(sums[i], r.low, r.high));
    }
  });
}

template <class S>
void convolve_depthwise(const DepthwiseRow& row) {
  const Slide& across = row.across;
  const auto is = [&](int taps, int stride) {
    return across.taps == taps && across.stride == stride && across.dilation == 1 && across.start >= -taps / 2 &&
           across.start + (row.width - 1) * stride + taps / 2 < across.pixels;
  };
  auto* convolve = is(3, 1)   ? convolve_run<S, 3, 1>
                   : is(3, 2) ? convolve_run<S, 3, 2>
                   : is(5, 1) ? convolve_run<S, 5, 1>
                   : is(5, 2) ? convolve_run<S, 5, 2>
                   : is(7, 1) ? convolve_run<S, 7, 1>
                              : nullptr;
  if (convolve == nullptr || row.width < kDepthwiseRun) convolve = convolve_run<S, 0, 0>;
  // The last run may overlap the one before.
  for (int64_t first = 0; first < row.width; first += kDepthwiseRun)
    convolve(row, max<S, int64_t>(min<S>(first, row.width - kDepthwiseRun), 0));
}

}  // namespace hexport::generic
