#pragma once

// Depthwise convolution, with a channel in each lane and a run of neighbouring outputs in registers.

#include "core/kernels/generic/vector.h"

namespace hexport::generic {

/// Outputs at a time. With a row of seven weights they fit 16 registers, and the usual widths are multiples of it.
inline constexpr int kDepthwiseRun = 7;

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

/// The run that begins at output `first`. With no `Taps`, the kernel may have any width, stride and dilation.
template <class S, int Taps, int Stride, bool Inside>
[[gnu::flatten, gnu::noinline]] void convolve_run(const DepthwiseRow& row, int64_t first) {
  const DepthwiseRow r = row;  // A copy, which the stores cannot change.
  const int64_t start = r.across.start + first * r.across.stride,
                panel_size = r.down.taps * r.across.taps * kPanelColumns;
  for_each_place<S>(r.channels, [&](auto at) {
    Floats<S> sums[kDepthwiseRun];
#pragma GCC unroll 8
    for (Floats<S>& sum : sums) sum = at.read_or_zeros(r.bias);
    const float* lines = r.panels + at.offset / kPanelColumns * panel_size + at.offset % kPanelColumns;
    for (int64_t tap = 0; tap < r.down.taps; ++tap, lines += r.across.taps * kPanelColumns) {
      const int64_t y = r.down.start + tap * r.down.dilation;
      if (y < 0 || y >= r.down.pixels) continue;
      const auto pixel = [&](int64_t step) {
        const int64_t x = start + step;
        return Inside || (x >= 0 && x < r.across.pixels) ? at.read(r.image + (y * r.across.pixels + x) * r.channels)
                                                         : Floats<S>{};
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
      if (first + i < r.width) at.write(r.out + (first + i) * r.channels, sums[i]);
    }
  });
}

template <class S, int Taps = 0, int Stride = 0>
void convolve_runs(const DepthwiseRow& row) {
  const Slide& across = row.across;
  const int64_t reach = (kDepthwiseRun - 1) * across.stride + (across.taps - 1) * across.dilation;
  for (int64_t first = 0; first < row.width; first += kDepthwiseRun) {
    const int64_t start = across.start + first * across.stride;
    const bool inside = start >= 0 && start + reach < across.pixels;
    (inside ? convolve_run<S, Taps, Stride, true> : convolve_run<S, Taps, Stride, false>)(row, first);
  }
}

template <class S>
void convolve_depthwise(const DepthwiseRow& row) {
  const auto is = [&](int taps, int stride) {
    return row.across.taps == taps && row.across.stride == stride && row.across.dilation == 1;
  };
  if (is(3, 1)) return convolve_runs<S, 3, 1>(row);
  if (is(3, 2)) return convolve_runs<S, 3, 2>(row);
  if (is(5, 1)) return convolve_runs<S, 5, 1>(row);
  if (is(5, 2)) return convolve_runs<S, 5, 2>(row);
  if (is(7, 1)) return convolve_runs<S, 7, 1>(row);
  convolve_runs<S>(row);
}

}  // namespace hexport::generic
