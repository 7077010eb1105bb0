#pragma once

// Small networks with seeded random weights, for trying a device. Each takes "x" and gives "y".

#include "support/common/tensor.h"
#include "support/platform/file.h"

namespace hexport::api {

struct SampleModel {
  const char* name;
  const char* precision;  ///< On an NPU.
  Shape input;
  void (*write)(const Shape& input, const Path& path);

  /// So many inputs, as one batch.
  Tensor noise(int64_t samples) const;
};

/// A convolution, a product and a softmax on a tiny picture: milliseconds even on the emulator.
SampleModel smallest_model();

/// Pieces of real models' kinds, long enough to time and short enough to emulate.
std::vector<SampleModel> timed_models();

}  // namespace hexport::api
