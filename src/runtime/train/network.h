#pragma once

#include <memory>
#include <vector>

#include "core/base/parallel.h"
#include "core/kernels/kernels.h"
#include "core/steps/step.h"
#include "runtime/train/random.h"

namespace hexport::train {

/// A dense layer's parameters, or something of each: its gradient, or a moment of that.
struct Layer {
  int64_t inputs, outputs;
  std::vector<float> weights;  ///< [outputs, inputs]
  std::vector<float> bias;
};

/// With a ReLU between each and the next.
using Layers = std::vector<Layer>;

Layers zero_layers(const std::vector<int64_t>& widths);
Layers random_layers(const std::vector<int64_t>& widths, Random& random);

/// Takes batches of at most so many rows through a network, and their gradients back.
class Backpropagation {
 public:
  Backpropagation(const std::vector<int64_t>& widths, int64_t most_rows, const Kernels& kernels, Parallel& parallel);

  /// Where the batch goes.
  float* input() { return values_.front().data(); }

  /// Returns the outputs. Before `backward`, the caller replaces each with the loss's derivative by it.
  float* forward(const Layers& layers, int64_t rows);

  const Layers& backward(const Layers& layers, int64_t rows);

 private:
  void multiply(const float* left, const float* right, float* out, int64_t rows, int64_t depth, int64_t columns) const;

  std::shared_ptr<std::byte> scratch_;
  Workspace workspace_;
  std::vector<std::vector<float>> values_;  // Into each layer, and out of the last. Going back, their derivatives.
  std::vector<float> spare_;
  Layers gradients_;
};

}  // namespace hexport::train
