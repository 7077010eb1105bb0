#pragma once

#include "runtime/train/network.h"

namespace hexport::train {

/// Adam with decoupled weight decay, and PyTorch's constants. Biases do not decay.
class AdamW {
 public:
  AdamW(const std::vector<int64_t>& widths, double weight_decay, Parallel& parallel);

  void step(Layers& layers, const Layers& gradients, double learning_rate);

 private:
  Layers means_, squares_;                  // Of the gradients, running.
  double mean_bias_ = 1, square_bias_ = 1;  // How much of each is still the zero that it started as.
  double weight_decay_;
  Parallel& parallel_;
};

/// The share of the peak learning rate at a step, from 0: it rises over a twentieth of them, and falls to nothing.
double schedule(int64_t step, int64_t steps);

}  // namespace hexport::train
