#pragma once

#include "kernels/kernels.h"
#include "ops/conv.h"
#include "steps/step.h"

namespace hexport {

/// A convolution as a product for each group, whose rows are the pixels under the kernel. Workers gather a few rows at
/// a time, so the scratch does not grow with the image.
struct Patches {
  Window window;
  Dims kernel;  ///< {height, width}
  int64_t groups;
  View image;

  int64_t channels() const { return image.shape[3] / groups; }
  int64_t depth() const { return saturating_multiply(kernel.count(), channels()); }

  /// A group's channels under one tap of the kernel at `position` {batch, row, column}, or null in the padding.
  const float* tap(const Dims& position, int64_t group, int64_t row, int64_t column) const;

  size_t scratch(bool int8, int workers) const;

  /// `whole` lacks only a left side, and each group's panels follow those of the group before.
  void convolve(const Product& whole, const Shape& out, const Workspace& workspace) const;
};

struct FastConv {
  static size_t scratch(const Conv& op, Inputs in, int workers);
  static void run(const Conv& op, Inputs in, MutableView out, const Workspace& workspace);
};

}  // namespace hexport
