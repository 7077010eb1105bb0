#pragma once

// What the kernels take for images of bytes: 8-bit codes whose meaning calibration has fixed for each channel. The
// kernels never see that meaning, which the compiler has worked into a table of factors.

#include "core/kernels/activation.h"
#include "core/kernels/layout.h"

namespace hexport {

/// A rectangle of a result, before it is finished. Its element (r, c) is at
/// data[r * row_stride + c / kPanelColumns * panel_stride + c % kPanelColumns].
struct Sums {
  const float* data;
  int64_t row_stride, panel_stride;
  int64_t row, rows;
  int64_t column, columns;
};

/// The rows of a table of factors, which has a column for each channel of a result.
enum Factor : uint8_t { kScale, kShift, kGain, kOffset, kResidualScale, kTotal, kFactorCount };

/// How sums become a result, in f32:
///
///   value = sum * kScale + kShift
///   value = activation(value) * kGain + kOffset     unless there is no activation
///
/// The residual's code times kResidualScale is added between the two, or last. kTotal is the sum of the weights' codes.
/// SiLU is only within 4e-4 here, which is far less than the codes' own error.
struct Finish {
  const float* factors;
  int64_t columns;  ///< Of the factors, the residual and the result.
  Activation activation;
  const std::byte* residual = nullptr;
  bool residual_is_last = false;
  std::byte* codes = nullptr;  ///< Where the result goes, rounded and clamped. If this is null,
  float* floats = nullptr;     ///< it goes here.
};

/// Takes each part of a product's sums while it is in the first-level cache.
struct SumsTaker {
  void (*take)(const Finish& finish, const Sums& sums);
  const Finish& finish;
  int64_t row, column;  ///< Where in the result the product begins.
};

/// Neighbouring outputs of a depthwise convolution. A word holds one channel's codes in four rows of the image, so that
/// one product of words does four taps of the kernel. A kernel with more rows takes several layers of words.
struct DepthwiseWords {
  const std::byte* words;  ///< [layers, pixels, channels], and then at least a line that may be read.
  int64_t layers, taps;    ///< The second counts the kernel's columns.
  int64_t layer_bytes, tap_bytes, output_bytes;
  int64_t outputs, channels;
  const std::byte* panels;  ///< With a line for each layer and tap. They keep to `are_bounded_in_pairs`.
  int64_t panel_bytes;
  const float* totals;
};

/// Depthwise sums are made for this many outputs at a time. The usual widths of images are multiples of it.
inline constexpr int kDepthwiseRun = 7;

/// A rectangle of pixels, each of which has neighbouring channels.
template <class T>
struct PixelsOf {
  const T* data;
  int64_t rows, columns, channels;
  int64_t row_stride, column_stride;
};

}  // namespace hexport
