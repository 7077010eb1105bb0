#pragma once

#include "core/steps/packed.h"
#include "support/common/tensor.h"

namespace hexport::toolkit {

/// activation(x * weights + bias) in int8, by the steps that the compiler makes of such a layer without calibration.
class Dense {
 public:
  /// `weights` is f32 [outputs, inputs], and `bias` has one for each output or is empty. Both are copied. Throws
  /// UsageError unless all are finite.
  Dense(const Kernels& kernels, const View& weights, Span<const float> bias, Activation activation);

  /// From [rows, inputs] to [rows, outputs]. Each row is quantized by its own range. Threads may share a layer.
  void run(const float* x, int64_t rows, float* y) const;

  int64_t inputs() const { return inputs_; }
  int64_t outputs() const { return op_.columns; }
  int64_t parameters() const {
    return inputs() * outputs() + static_cast<int64_t>(bias_.bytes().size() / sizeof(float));
  }
  size_t bytes() const { return panels_.bytes().size() + scales_.bytes().size() + bias_.bytes().size(); }

 private:
  const Kernels& kernels_;
  int64_t inputs_;
  PackedLinear op_;
  Tensor panels_, scales_, bias_;
};

}  // namespace hexport::toolkit
